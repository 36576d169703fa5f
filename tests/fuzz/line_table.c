/* DWARF line tables. The input serves as the sections of strings too. */
#include "fuzz.h"

#include "base/compiler.h"
#include "report/symbolize/line_table.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const uint64_t addresses[] = {0, 2, 0x100, 0x200, 0x300, 0x308, 0x400, UINT64_MAX};
    struct byte_range input = {data, size};
    struct source_position positions[COUNT_OF(addresses)] = {0};
    struct line_table table;
    struct arena arena = {0};
    line_table_open(&table, &(struct line_sections){input, input, input}, 0, "/unit");
    line_table_find(&table, (struct address_set){addresses, COUNT_OF(addresses)}, positions);
    for (size_t i = 0; i < COUNT_OF(addresses); i++)
        REQUIRE(line_table_path(&table, positions[i].known ? positions[i].file : i, &arena));
    line_table_close(&table);
    arena_free(&arena);
    return 0;
}
