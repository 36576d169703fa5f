/* The tool's reader of ELF files: layout, symbols and compressed debug sections. */
#include "fuzz.h"

#include "report/symbolize/debug_sections.h"
#include "report/symbolize/symbol_table.h"

enum { STEP_BYTES = 61 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct elf_file *file = elf_file_open(fuzz_file(data, size));
    if (!file)
        return 0;
    struct symbol_table table = {0};
    symbol_table_read(&table, file);
    for (uint64_t offset = 0, address = 0; offset < size; offset += STEP_BYTES) {
        const struct function_symbol *symbol =
            elf_file_address_of(file, offset, &address) ? symbol_table_find(&table, address) : NULL;
        REQUIRE(!symbol || (*symbol->name && symbol->start <= address && address < symbol->end));
    }
    symbol_table_free(&table);

    struct debug_sections sections = {0};
    if (elf_file_has_dwarf(file))
        debug_sections_load(&sections, file, "input");
    debug_sections_free(&sections);
    elf_file_close(file);
    return 0;
}
