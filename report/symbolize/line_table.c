#include "report/symbolize/line_table.h"

#include "report/util/text.h"

#include <dwarf.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum {
    OLDEST_VERSION = 2,
    FIRST_VERSION_WITH_VLIW = 4,
    FIRST_VERSION_WITH_FORMATS = 5,
    NEWEST_VERSION = 5,
    LEB_DIGIT_BITS = 7,
    LEB_MORE = 0x80,
    LEB_SIGN = 0x40,
    WORD_BITS = 64,
    MD5_BYTES = 16,
};

struct line_table_entry {
    const char *name;
    uint64_t folder;
    const char *path; /* Joined on first use */
};

/* Reading past the end gives zeros and sets `failed`. */
struct cursor {
    const uint8_t *next, *end;
    bool failed;
};

struct header_reader {
    struct cursor cursor;
    const struct line_sections *sections;
    size_t offset_bytes;
};

static struct cursor cursor_at(struct byte_range range, uint64_t offset)
{
    if (offset >= range.size)
        return (struct cursor){.failed = true};
    return (struct cursor){range.bytes + offset, range.bytes + range.size, false};
}

/* Splits off the next `size` bytes. */
static struct cursor read_part(struct cursor *cursor, uint64_t size)
{
    if (cursor->failed || size > (uint64_t)(cursor->end - cursor->next)) {
        *cursor = (struct cursor){.failed = true};
        return *cursor;
    }
    cursor->next += size;
    return (struct cursor){cursor->next - size, cursor->next, false};
}

static inline uint8_t read_byte(struct cursor *cursor)
{
    if (cursor->next != cursor->end)
        return *cursor->next++;
    cursor->failed = true;
    return 0;
}

static uint64_t read_fixed(struct cursor *cursor, size_t size)
{
    uint64_t value = 0;
    for (size_t i = 0; i < size && i < sizeof(value); i++)
        value |= (uint64_t)read_byte(cursor) << (i * CHAR_BIT);
    return value;
}

static inline uint64_t read_leb(struct cursor *cursor, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < WORD_BITS;) {
        uint8_t byte = read_byte(cursor);
        value |= (uint64_t)(byte & ~LEB_MORE) << shift;
        shift += LEB_DIGIT_BITS;
        if (byte & LEB_MORE)
            continue;
        if (is_signed && (byte & LEB_SIGN) && shift < WORD_BITS)
            value |= UINT64_MAX << shift;
        break;
    }
    return value;
}

static uint64_t read_unsigned(struct cursor *cursor)
{
    return read_leb(cursor, false);
}

static const char *read_string(struct cursor *cursor)
{
    if (cursor->failed)
        return "";
    const char *text = (const char *)cursor->next;
    return read_part(cursor, strnlen(text, cursor->end - cursor->next) + 1).failed ? "" : text;
}

static const char *read_string_in(struct header_reader *reader, struct byte_range strings)
{
    struct cursor cursor = cursor_at(strings, read_fixed(&reader->cursor, reader->offset_bytes));
    return read_string(&cursor);
}

struct field {
    const char *text;
    uint64_t number;
};

static struct field read_field(struct header_reader *reader, uint64_t form)
{
    struct cursor *cursor = &reader->cursor;
    switch (form) {
    case DW_FORM_string:
        return (struct field){read_string(cursor), 0};
    case DW_FORM_line_strp:
        return (struct field){read_string_in(reader, reader->sections->line_str), 0};
    case DW_FORM_strp:
        return (struct field){read_string_in(reader, reader->sections->str), 0};
    case DW_FORM_udata:
        return (struct field){"", read_unsigned(cursor)};
    case DW_FORM_data1:
        return (struct field){"", read_byte(cursor)};
    case DW_FORM_data2:
        return (struct field){"", read_fixed(cursor, sizeof(uint16_t))};
    case DW_FORM_data4:
        return (struct field){"", read_fixed(cursor, sizeof(uint32_t))};
    case DW_FORM_data8:
        return (struct field){"", read_fixed(cursor, sizeof(uint64_t))};
    case DW_FORM_data16:
        read_part(cursor, MD5_BYTES);
        break;
    case DW_FORM_block:
        read_part(cursor, read_unsigned(cursor));
        break;
    default:
        cursor->failed = true;
    }
    return (struct field){"", 0};
}

/* Since version 5, a list of folders or files starts with a description of its entries. */
struct entry_format {
    unsigned field_count;
    struct {
        uint64_t content, form;
    } fields[UINT8_MAX];
};

/* Returns how many entries follow. */
static uint64_t read_entry_format(struct cursor *cursor, struct entry_format *format)
{
    format->field_count = read_byte(cursor);
    for (unsigned i = 0; i < format->field_count; i++) {
        format->fields[i].content = read_unsigned(cursor);
        format->fields[i].form = read_unsigned(cursor);
    }
    uint64_t count = read_unsigned(cursor);
    /* Entries of no bytes would never run into the end. */
    return format->field_count > 0 ? count : 0;
}

static struct line_table_entry read_entry(struct header_reader *reader,
                                          const struct entry_format *format)
{
    struct line_table_entry entry = {.name = ""};
    for (unsigned i = 0; i < format->field_count; i++) {
        struct field field = read_field(reader, format->fields[i].form);
        if (format->fields[i].content == DW_LNCT_path)
            entry.name = field.text;
        else if (format->fields[i].content == DW_LNCT_directory_index)
            entry.folder = field.number;
    }
    return entry;
}

static void read_described_lists(struct line_table *table, struct header_reader *reader)
{
    struct cursor *cursor = &reader->cursor;
    struct entry_format format;
    for (uint64_t left = read_entry_format(cursor, &format); left > 0 && !cursor->failed; left--)
        ARRAY_PUSH(&table->folders, read_entry(reader, &format));
    for (uint64_t left = read_entry_format(cursor, &format); left > 0 && !cursor->failed; left--)
        ARRAY_PUSH(&table->files, read_entry(reader, &format));
}

/* Before version 5, the lists end with an empty name and their entry 0 is left out. */
static void read_plain_lists(struct line_table *table, struct cursor *cursor)
{
    ARRAY_PUSH(&table->folders, (struct line_table_entry){.name = table->unit_folder});
    ARRAY_PUSH(&table->files, (struct line_table_entry){.name = ""});
    for (const char *name; *(name = read_string(cursor));)
        ARRAY_PUSH(&table->folders, (struct line_table_entry){.name = name});
    for (const char *name; *(name = read_string(cursor));) {
        uint64_t folder = read_unsigned(cursor);
        read_unsigned(cursor); /* Its time */
        read_unsigned(cursor); /* Its size */
        ARRAY_PUSH(&table->files, (struct line_table_entry){.name = name, .folder = folder});
    }
}

static bool read_header(struct line_table *table, struct header_reader *reader)
{
    struct cursor *cursor = &reader->cursor;
    table->instruction_bytes = read_byte(cursor);
    if (table->version >= FIRST_VERSION_WITH_VLIW)
        read_byte(cursor);
    read_byte(cursor); /* Whether rows start as statements */
    table->line_base = (int)(int8_t)read_byte(cursor);
    table->line_range = read_byte(cursor);
    table->opcode_base = read_byte(cursor);
    if (table->line_range == 0 || table->opcode_base == 0)
        return false;
    table->operand_counts = read_part(cursor, table->opcode_base - 1).next;
    if (table->version >= FIRST_VERSION_WITH_FORMATS)
        read_described_lists(table, reader);
    else
        read_plain_lists(table, cursor);
    return !cursor->failed;
}

bool line_table_open(struct line_table *table, const struct line_sections *sections,
                     uint64_t offset, const char *unit_folder)
{
    *table = (struct line_table){.unit_folder = unit_folder ? unit_folder : ""};
    struct header_reader reader = {.sections = sections, .offset_bytes = sizeof(uint32_t)};
    struct cursor section = cursor_at(sections->line, offset);
    uint64_t size = read_fixed(&section, reader.offset_bytes);
    if (size == DWARF3_LENGTH_64_BIT) {
        reader.offset_bytes = sizeof(uint64_t);
        size = read_fixed(&section, reader.offset_bytes);
    }
    struct cursor unit = read_part(&section, size);
    table->version = read_fixed(&unit, sizeof(uint16_t));
    if (table->version < OLDEST_VERSION || table->version > NEWEST_VERSION)
        return false;
    if (table->version >= FIRST_VERSION_WITH_FORMATS)
        read_fixed(&unit, sizeof(uint16_t)); /* The sizes of addresses and segment selectors */
    reader.cursor = read_part(&unit, read_fixed(&unit, reader.offset_bytes));
    if (!read_header(table, &reader)) {
        table->files.count = 0;
        return false;
    }
    table->program = (struct byte_range){unit.next, unit.end - unit.next};
    return true;
}

struct row {
    uint64_t address, file;
    unsigned line;
};

static const struct row first_row = {.file = 1, .line = 1};

/* A row covers the addresses up to the next row's. */
struct row_matcher {
    struct address_set set;
    struct source_position *positions;
    bool in_sequence;
    size_t next; /* The first address of the set at or after the previous row */
    struct row previous;
};

static inline void match_row(struct row_matcher *matcher, const struct row *row)
{
    struct address_set set = matcher->set;
    if (!matcher->in_sequence) {
        matcher->in_sequence = true;
        matcher->next =
            is_discarded_code(row->address) ? set.count : address_set_first_from(set, row->address);
    }
    for (; matcher->next < set.count && set.addresses[matcher->next] < row->address;
         matcher->next++)
        matcher->positions[matcher->next] =
            (struct source_position){matcher->previous.file, matcher->previous.line, true};
    matcher->previous = *row;
}

static void run_extended_opcode(struct cursor *program, struct row *row,
                                struct row_matcher *matcher)
{
    struct cursor operation = read_part(program, read_unsigned(program));
    uint8_t opcode = read_byte(&operation);
    if (opcode == DW_LNE_set_address) {
        row->address = read_fixed(&operation, operation.end - operation.next);
    } else if (opcode == DW_LNE_end_sequence) {
        match_row(matcher, row);
        matcher->in_sequence = false;
        *row = first_row;
    }
}

static inline uint64_t address_step(const struct line_table *table, unsigned special_opcode)
{
    return (uint64_t)((special_opcode - table->opcode_base) / table->line_range) *
           table->instruction_bytes;
}

void line_table_find(const struct line_table *table, struct address_set set,
                     struct source_position *positions)
{
    struct row_matcher matcher = {.set = set, .positions = positions};
    struct row row = first_row;
    for (struct cursor program = cursor_at(table->program, 0); program.next != program.end;) {
        unsigned opcode = read_byte(&program);
        if (opcode >= table->opcode_base) {
            row.address += address_step(table, opcode);
            row.line += table->line_base + (opcode - table->opcode_base) % table->line_range;
            match_row(&matcher, &row);
            continue;
        }
        switch (opcode) {
        case 0:
            run_extended_opcode(&program, &row, &matcher);
            break;
        case DW_LNS_copy:
            match_row(&matcher, &row);
            break;
        case DW_LNS_advance_pc:
            row.address += read_unsigned(&program) * table->instruction_bytes;
            break;
        case DW_LNS_advance_line:
            row.line += read_leb(&program, true);
            break;
        case DW_LNS_set_file:
            row.file = read_unsigned(&program);
            break;
        case DW_LNS_const_add_pc:
            row.address += address_step(table, UINT8_MAX);
            break;
        case DW_LNS_fixed_advance_pc:
            row.address += read_fixed(&program, sizeof(uint16_t));
            break;
        default:
            for (unsigned i = 0; i < table->operand_counts[opcode - 1]; i++)
                read_unsigned(&program);
        }
    }
}

const char *line_table_path(struct line_table *table, uint64_t file, struct arena *arena)
{
    if (file >= table->files.count || !*table->files.items[file].name)
        return "";
    struct line_table_entry *entry = &table->files.items[file];
    if (entry->path)
        return entry->path;
    const char *folder =
        entry->folder < table->folders.count ? table->folders.items[entry->folder].name : "";
    char *partial = path_within(folder, entry->name);
    /* Folder 0 is the unit's own, and the others may be relative to it. */
    char *whole = path_within(entry->folder == 0 && *folder ? "" : table->unit_folder, partial);
    entry->path = arena_copy(arena, whole, strlen(whole));
    free(whole);
    free(partial);
    return entry->path;
}

void line_table_close(struct line_table *table)
{
    free(table->folders.items);
    free(table->files.items);
}
