#include "sampler/python/code.h"

#include "base/numbers.h"
#include "sampler/python/identity.h"

#include <string.h>

/* A longer line table is taken for junk. */
#define MAX_LINE_TABLE_BYTES (64 * MIB)

static const _Alignas(uint64_t) uint8_t question_mark[sizeof(uint64_t)] = "?";
static const struct python_text unknown_text = {question_mark, 1, 1};

/* A subclass of str keeps its characters elsewhere. */
ALWAYS_INLINE struct python_text read_string(struct python_reader *reader, uintptr_t object)
{
    const struct python_layout *layout = reader->interpreter->layout;
    if (!python_is_object(reader, object, reader->interpreter->string_type_name,
                          layout->ascii_data))
        return unknown_text;
    uint8_t state = python_byte(object, PYTHON_STRING_STATE);
    uint32_t width = (state & PYTHON_STRING_WIDTH) >> PYTHON_STRING_WIDTH_SHIFT;
    size_t bytes =
        size_min(python_word(object, PYTHON_OBJECT_LENGTH), PYTHON_MAX_CHARACTERS) * width;
    uintptr_t data =
        object + (state & PYTHON_STRING_ASCII ? layout->ascii_data : layout->compact_data);
    if (!(state & PYTHON_STRING_COMPACT) || !bytes || width > sizeof(uint32_t) ||
        !python_can_read(reader, data, bytes))
        return unknown_text;
    return (struct python_text){(const uint8_t *)data, (uint32_t)bytes, width};
}

struct python_text python_string_read(struct python_reader *reader, uintptr_t object)
{
    return read_string(reader, object);
}

bool python_code_read(struct python_reader *reader, uintptr_t object, struct python_code *code)
{
    const struct python_layout *layout = reader->interpreter->layout;
    uintptr_t table = python_word(object, layout->code_line_table);
    if (!python_is_object(reader, table, reader->interpreter->bytes_type_name, PYTHON_BYTES_DATA))
        return false;
    size_t bytes = python_word(table, PYTHON_OBJECT_LENGTH);
    if (bytes > MAX_LINE_TABLE_BYTES || !python_can_read(reader, table + PYTHON_BYTES_DATA, bytes))
        return false;
    *code = (struct python_code){
        .name = read_string(reader, python_word(object, layout->code_name)),
        .file = read_string(reader, python_word(object, layout->code_file)),
        .line_table = {(const uint8_t *)table + PYTHON_BYTES_DATA, (uint32_t)bytes, 1},
        .first_line = python_int(object, layout->code_first_line),
    };
    /* Only now is it known that all which this reads is there. */
    if (code->name.data != unknown_text.data && code->file.data != unknown_text.data)
        code->identity = python_code_identity(layout, object);
    return true;
}

uint64_t python_code_hash_names(const struct python_code *code)
{
    uint64_t hash =
        python_hash_bytes((uint32_t)code->first_line, code->name.data, code->name.bytes);
    return python_hash_bytes(hash, code->file.data, code->file.bytes);
}

/* 3.10's table has pairs of bytes: how much code an entry covers, and how far its line moves. */
static void advance_by_pairs(struct python_text table, struct python_line_cursor *cursor,
                             intptr_t instruction)
{
    enum { NO_LINE = INT8_MIN };
    for (; cursor->end <= instruction && cursor->at + 1 < table.bytes; cursor->at += 2) {
        cursor->start = cursor->end;
        cursor->end += table.data[cursor->at] / PYTHON_INSTRUCTION_BYTES;
        if ((int8_t)table.data[cursor->at + 1] != NO_LINE)
            cursor->lines += (int8_t)table.data[cursor->at + 1];
    }
}

/* From 3.11, only an entry's first byte has its top bit set. It holds a form and a length. */
enum {
    ENTRY_START = 0x80,
    ENTRY_LENGTH_MASK = 0x07,
    ENTRY_FORM_SHIFT = 3,
    ENTRY_FORM_MASK = 0x0f,
    FORM_SAME_LINE = 10, /* this and the next two move by 0, 1 and 2 lines */
    FORM_NO_COLUMNS = 13,
    FORM_LONG = 14,
    VARINT_BITS = 6,
    VARINT_CONTINUES = 1 << VARINT_BITS,
    VARINT_MAX_BITS = 32,
};

static int64_t read_signed_varint(struct python_text table, size_t at)
{
    uint64_t value = 0;
    for (unsigned shift = 0; at < table.bytes && shift < VARINT_MAX_BITS; shift += VARINT_BITS) {
        value |= (uint64_t)(table.data[at] % VARINT_CONTINUES) << shift;
        if (!(table.data[at++] & VARINT_CONTINUES))
            break;
    }
    return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

static void advance_by_entries(struct python_text table, struct python_line_cursor *cursor,
                               intptr_t instruction)
{
    struct python_line_cursor now = *cursor;
    while (now.end <= instruction && now.at < table.bytes) {
        uint8_t first = table.data[now.at++];
        if (!(first & ENTRY_START))
            continue;
        now.start = now.end;
        now.end += (first & ENTRY_LENGTH_MASK) + 1;
        int form = first >> ENTRY_FORM_SHIFT & ENTRY_FORM_MASK;
        if (form == FORM_NO_COLUMNS || form == FORM_LONG)
            now.lines += read_signed_varint(table, now.at);
        else if (form > FORM_SAME_LINE && form < FORM_NO_COLUMNS)
            now.lines += form - FORM_SAME_LINE;
    }
    *cursor = now;
}

int32_t python_code_line(const struct python_layout *layout, const struct python_code *code,
                         intptr_t instruction, struct python_line_cursor *cursor)
{
    if (instruction < cursor->start)
        *cursor = (struct python_line_cursor){0};
    if (layout->marker == PYTHON_CFRAME_PER_FRAME)
        advance_by_pairs(code->line_table, cursor, instruction);
    else
        advance_by_entries(code->line_table, cursor, instruction);
    int64_t line = code->first_line + cursor->lines;
    /* A module's first instruction is on line 0. */
    return line > 0 && line <= INT32_MAX ? (int32_t)line : code->first_line;
}

enum { UTF8_MAX_BYTES = 4 };

static size_t encode(uint32_t character, uint8_t bytes[UTF8_MAX_BYTES])
{
    enum { TRAIL = 0x80, TRAIL_BITS = 6, FIRST_ESCAPE = 0xdc80, LAST_ESCAPE = 0xdcff };
    static const uint32_t limits[UTF8_MAX_BYTES - 1] = {0x80, 0x800, 0x10000};
    static const uint8_t leads[UTF8_MAX_BYTES] = {0x00, 0xc0, 0xe0, 0xf0};
    /* Python escapes the bytes of a file name that are not UTF-8. */
    if (character >= FIRST_ESCAPE && character <= LAST_ESCAPE) {
        bytes[0] = (uint8_t)character;
        return 1;
    }
    size_t trails = 0;
    while (trails < COUNT_OF(limits) && character >= limits[trails])
        trails++;
    for (size_t i = trails; i > 0; i--, character >>= TRAIL_BITS)
        bytes[i] = TRAIL | character % (1 << TRAIL_BITS);
    bytes[0] = (uint8_t)(leads[trails] | character);
    return trails + 1;
}

void python_text_copy(struct python_text text, char *output, size_t capacity)
{
    size_t length = 0;
    for (size_t at = 0; at < text.bytes && length + UTF8_MAX_BYTES < capacity; at += text.width) {
        uint32_t character = text.data[at];
        if (text.width > 1)
            memcpy(&character, text.data + at, text.width);
        length += encode(character ? character : '?', (uint8_t *)output + length);
    }
    output[length] = '\0';
}
