#include "sampler/stack/eh_frame.h"

#include "base/numbers.h"
#include "base/os/readable.h"

struct header {
    uint8_t version, frames_encoding, count_encoding, table_encoding;
    int32_t frames;
    uint32_t count;
    struct eh_frame_entry table[];
};

/* How a pointer is encoded: DW_EH_PE_*. */
enum {
    ENCODING_WIDTH = 0x07,
    NATIVE_WIDTH = 0x00,
    TWO_BYTES = 0x02,
    FOUR_BYTES = 0x03,
    EIGHT_BYTES = 0x04,
    SIGNED_FOUR_BYTES_FROM_HEADER = 0x3b,
    ENCODING_BASE = 0x70,
    ALIGNED = 0x50,
};

static bool has_sorted_table(const struct header *header)
{
    return header && header->version == 1 && header->count &&
           (header->frames_encoding & ENCODING_WIDTH) == FOUR_BYTES &&
           header->count_encoding == FOUR_BYTES &&
           header->table_encoding == SIGNED_FOUR_BYTES_FROM_HEADER;
}

const struct eh_frame_entry *eh_frame_nearest_entry(const struct module *module, uintptr_t address)
{
    const struct header *header = module ? module->eh_frame_header : NULL;
    if (!has_sorted_table(header))
        return NULL;
    intptr_t offset = (intptr_t)(address - (uintptr_t)header);
    const struct eh_frame_entry *first = header->table;
    for (size_t count = header->count; count > 1; count -= count / 2) {
        /* The table is cold, so both entries that may come next are fetched meanwhile. */
        __builtin_prefetch(&first[count / 4]);
        __builtin_prefetch(&first[count / 2 + count / 4]);
        first += first[count / 2].function <= offset ? count / 2 : 0;
    }
    return first;
}

static bool is_readable(const struct module *module, uintptr_t start, size_t bytes)
{
    struct readable_range segment = {module->eh_frame_start,
                                     module->eh_frame_end - module->eh_frame_start};
    return readable_covers(&segment, start, bytes) ||
           readable_check(&(struct readable_range){0}, start, bytes);
}

/* What follows a record's length. Empty if it cannot be read. */
static struct dwarf_bytes record_at(const struct module *module, uintptr_t start)
{
    uint32_t length = 0;
    if (is_readable(module, start, sizeof length))
        memcpy(&length, (const void *)start, sizeof length);
    const uint8_t *content = (const uint8_t *)(start + sizeof length);
    if (!length || length > INT32_MAX || !is_readable(module, (uintptr_t)content, length))
        return (struct dwarf_bytes){0};
    return (struct dwarf_bytes){content, content + length};
}

/* 0 for an unusual encoding. */
static size_t width_of(uint8_t encoding)
{
    if ((encoding & ENCODING_BASE) == ALIGNED)
        return 0;
    switch (encoding & ENCODING_WIDTH) {
    case TWO_BYTES:
        return sizeof(uint16_t);
    case FOUR_BYTES:
        return sizeof(uint32_t);
    case NATIVE_WIDTH:
    case EIGHT_BYTES:
        return sizeof(uint64_t);
    default:
        return 0;
    }
}

/* The letters say what the data holds. Returns the width of code addresses, or 0. */
static size_t read_augmentation(struct dwarf_bytes letters, struct dwarf_bytes data)
{
    for (;;) {
        size_t width = 0;
        switch (dwarf_byte(&letters)) {
        case '\0':
            return width_of(NATIVE_WIDTH);
        case 'S': /* a signal frame, */
        case 'B': /* aarch64's second signing key, */
        case 'G': /* and its tagged stacks: none has data */
            break;
        case 'R':
            return width_of(dwarf_byte(&data));
        case 'L':
            dwarf_byte(&data);
            break;
        case 'P':
            width = width_of(dwarf_byte(&data));
            if (!width)
                return 0;
            dwarf_take(&data, width);
            break;
        default:
            return 0;
        }
    }
}

/* The record that functions share. Returns the width of code addresses, or 0. */
static size_t read_common(struct dwarf_bytes record, struct eh_frame_function *function,
                          bool *has_data)
{
    enum { BYTE_COLUMN_VERSION = 1, LEB_COLUMN_VERSION = 3 };
    uint64_t id = dwarf_fixed(&record, sizeof(uint32_t));
    uint8_t version = dwarf_byte(&record);
    if (id || (version != BYTE_COLUMN_VERSION && version != LEB_COLUMN_VERSION))
        return 0;
    struct dwarf_bytes letters = record;
    uint8_t first_letter = dwarf_byte(&letters);
    *has_data = first_letter == 'z';
    if (first_letter && !*has_data)
        return 0;
    while (dwarf_byte(&record)) {
    }
    function->code_factor = dwarf_unsigned(&record);
    function->data_factor = dwarf_signed(&record);
    function->return_column = size_min(
        version == BYTE_COLUMN_VERSION ? dwarf_byte(&record) : dwarf_unsigned(&record), INT32_MAX);
    uint64_t data_bytes = *has_data ? dwarf_unsigned(&record) : 0;
    struct dwarf_bytes data = dwarf_take(&record, data_bytes);
    function->common_instructions = record;
    return *has_data ? read_augmentation(letters, data) : width_of(NATIVE_WIDTH);
}

enum eh_frame_result eh_frame_find(const struct module *module, uintptr_t address,
                                   struct eh_frame_function *function)
{
    const struct eh_frame_entry *entry = eh_frame_nearest_entry(module, address);
    if (!entry)
        return EH_FRAME_MISSING;
    uintptr_t header = (uintptr_t)module->eh_frame_header;
    struct dwarf_bytes record = record_at(module, header + entry->description);
    uintptr_t link = (uintptr_t)record.next;
    uint64_t distance = dwarf_fixed(&record, sizeof(uint32_t));
    bool has_data = false;
    size_t width =
        distance ? read_common(record_at(module, link - distance), function, &has_data) : 0;
    if (!width)
        return EH_FRAME_UNUSUAL;
    function->start = header + entry->function;
    dwarf_take(&record, width); /* the start again */
    function->code_bytes = size_min(dwarf_fixed(&record, width), UINT32_MAX);
    uint64_t data_bytes = has_data ? dwarf_unsigned(&record) : 0;
    dwarf_take(&record, data_bytes);
    function->instructions = record;
    return address - function->start < function->code_bytes ? EH_FRAME_FOUND : EH_FRAME_MISSING;
}
