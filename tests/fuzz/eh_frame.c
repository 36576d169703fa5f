/* The library's reader of unwind tables. The input is an .eh_frame_hdr of one entry, and records.
 */
#include "fuzz.h"

#include "base/numbers.h"
#include "sampler/stack/cfi_row.h"
#include "sampler/stack/expression.h"

#include <sys/mman.h>

enum { COUNT_OFFSET = 8, HEADER_BYTES = 20, ROOM_BYTES = 64 * KIB, FUNCTION_BYTES = 300 };

enum { LOAD = 0x06, LOAD_BYTES = 0x94 }; /* DW_OP_deref and DW_OP_deref_size */

/* No offset in a table reaches past the unreadable memory on either side. */
static uint8_t *map_room(void)
{
    const size_t margin = 8 * GIB;
    uint8_t *start = mmap(NULL, 2 * margin, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(start != MAP_FAILED && !mprotect(start + margin, ROOM_BYTES, PROT_READ | PROT_WRITE));
    return start + margin;
}

static void evaluate_row(const struct eh_frame_function *function, uintptr_t address)
{
    struct cfi_full_row row;
    if (!cfi_full_row_at(function, address, &row))
        return;
    const uintptr_t registers[ARCH_REGISTER_COUNT] = {0};
    for (size_t column = 0; column < COUNT_OF(row.places); column++) {
        struct cfi_place place = row.places[column];
        /* No loads: the sanitizer would object to any address that happens to be mapped. */
        struct dwarf_bytes code = cfi_expression(function, place);
        if (place.expression_bytes && place.kind != CFI_OUT_OF_RANGE &&
            !memchr(code.next, LOAD, place.expression_bytes) &&
            !memchr(code.next, LOAD_BYTES, place.expression_bytes))
            expression_evaluate(code, registers, &address, NULL, &(uintptr_t){0});
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static uint8_t *room;
    room = room ?: map_room();
    size = align_down(size, sizeof(uint32_t));
    if (size < HEADER_BYTES || size > ROOM_BYTES)
        return 0;
    uint8_t *table = memcpy(room + ROOM_BYTES - size, data, size);
    memcpy(table + COUNT_OFFSET, &(uint32_t){1}, sizeof(uint32_t));
    const struct module module = {.eh_frame_header = table,
                                  .eh_frame_start = (uintptr_t)room,
                                  .eh_frame_end = (uintptr_t)room + ROOM_BYTES};
    for (uintptr_t offset = 1; offset < FUNCTION_BYTES; offset *= 4) {
        struct eh_frame_function function;
        if (eh_frame_find(&module, (uintptr_t)table + offset, &function) != EH_FRAME_FOUND)
            continue;
        REQUIRE(function.instructions.next >= room);
        REQUIRE(function.instructions.end <= room + ROOM_BYTES);
        cfi_row_at(&function, (uintptr_t)table + offset, &(struct cfi_row){0});
        evaluate_row(&function, (uintptr_t)table + offset);
    }
    memset(table, 0, size);
    return 0;
}
