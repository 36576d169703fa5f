/* Tells a code object from those that had its address before. It checks nothing, so the object must
 * be whole and alive. Safe anywhere. */
#pragma once

#include "base/numbers.h"
#include "sampler/python/hash.h"
#include "sampler/python/reader.h"

/* Longer strings are cut. */
enum { PYTHON_MAX_CHARACTERS = 4096 };

/* Python has hashed many names already. For the rest, it does no harm that the last word goes past
 * the text: equal hashes still mean equal texts. */
ALWAYS_INLINE uint64_t python_string_hash(const struct python_layout *layout, uintptr_t string)
{
    enum { ROTATION = 29, HASH_BITS = 64 };
    uint64_t hash = python_word(string, PYTHON_OBJECT_HASH);
    if (hash != PYTHON_NO_HASH)
        return hash;
    uint8_t state = python_byte(string, PYTHON_STRING_STATE);
    uintptr_t at = string + layout->ascii_data;
    size_t bytes = hash = python_word(string, PYTHON_OBJECT_LENGTH);
    if (UNLIKELY(~state & (PYTHON_STRING_COMPACT | PYTHON_STRING_ASCII))) {
        if (!(state & PYTHON_STRING_COMPACT))
            return string;
        at = string + layout->compact_data;
        bytes *= (state & PYTHON_STRING_WIDTH) >> PYTHON_STRING_WIDTH_SHIFT;
    }
    for (uintptr_t end = at + size_min(bytes, PYTHON_MAX_CHARACTERS); at < end; at += sizeof at) {
        hash *= HASH_GOLDEN_STEP;
        hash = (hash << ROTATION | hash >> (HASH_BITS - ROTATION)) + python_word(at, 0);
    }
    return hash;
}

/* Counts from when the interpreter started. 0 before 3.12, and once it has run out of numbers. */
ALWAYS_INLINE uint32_t python_code_serial(const struct python_layout *layout, uintptr_t code)
{
    return layout->code_serial ? (uint32_t)python_int(code, layout->code_serial) : 0;
}

/* Stands for all of the object's names and lines. The compiler hashes the line tables that it
 * makes. One from a .pyc file is known by its address and length: to be mistaken for another, it
 * must also be of the same function in the same file, edited and loaded again before 3.12. */
ALWAYS_INLINE uint64_t python_code_identity(const struct python_layout *layout, uintptr_t code)
{
    enum { HALF_BITS = 32 };
    uintptr_t table = python_word(code, layout->code_line_table);
    uint64_t names =
        python_hash_pair((uint64_t)python_code_serial(layout, code) << HALF_BITS |
                             (uint32_t)python_int(code, layout->code_first_line),
                         python_string_hash(layout, python_word(code, layout->code_name)),
                         python_string_hash(layout, python_word(code, layout->code_file)));
    return python_hash_pair(names + python_word(table, PYTHON_OBJECT_LENGTH), table,
                            python_word(table, PYTHON_OBJECT_HASH));
}
