/* What a code object says about itself: its name, its file and the line of an instruction. Code
 * objects die and their addresses come again, so nothing here remembers one. Safe in signal
 * handlers. */
#pragma once

#include "sampler/python/reader.h"

/* The contents of a string or of bytes, in the object itself. */
struct python_text {
    const uint8_t *data;
    uint32_t bytes;
    uint32_t width; /* of a character, in bytes */
};

struct python_code {
    struct python_text name, file, line_table;
    int32_t first_line;
    uint64_t identity; /* see identity.h; 0 if it has none */
};

/* A question mark for any other object. */
struct python_text python_string_read(struct python_reader *reader, uintptr_t object);

/* For an object that is known to be code. False if its line table is none. */
bool python_code_read(struct python_reader *reader, uintptr_t object, struct python_code *code);

/* Of the name, the file and the first line. */
uint64_t python_code_hash_names(const struct python_code *code);

/* How far a line table has been read. Starts as all zero. */
struct python_line_cursor {
    uint32_t at;        /* in the table */
    int32_t start, end; /* the instructions of the last entry read */
    int64_t lines;      /* from the first line to that entry's */
};

/* The instruction counts from 0. One that has no line gets that of the last before it that has.
 * Goes on from the cursor if it can, so a run through a module's body reads its table once. */
int32_t python_code_line(const struct python_layout *layout, const struct python_code *code,
                         intptr_t instruction, struct python_line_cursor *cursor);

/* As UTF-8 that ends in a zero byte, cut at a whole character if need be. */
void python_text_copy(struct python_text text, char *output, size_t capacity);
