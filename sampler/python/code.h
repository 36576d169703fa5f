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
};

/* For an object that is known to be code. False if its line table is none. */
bool python_code_read(struct python_reader *reader, uintptr_t object, struct python_code *code);

/* Of the name, the file and the first line. */
uint64_t python_code_hash_names(const struct python_code *code);

/* Saves hashing a file's name again within one stack. Starts as all zero. */
struct python_file_hash {
    uintptr_t object;
    uint64_t hash;
};

/* Equal for two code objects only if all their names and lines are. It checks nothing, so the
 * object must be whole and alive. */
uint64_t python_code_hash(const struct python_interpreter *interpreter, uintptr_t object,
                          struct python_file_hash *last_file);

/* The instruction counts from 0. One that has no line gets that of the last before it that has. */
int32_t python_code_line(const struct python_layout *layout, const struct python_code *code,
                         intptr_t instruction);

/* As UTF-8 that ends in a zero byte, cut at a whole character if need be. */
void python_text_copy(struct python_text text, char *output, size_t capacity);
