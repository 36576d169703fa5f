/* Recognises Python's objects in a heap that stands still. Any address will do, with a reader that
 * checks pages. Safe in signal handlers. */
#pragma once

#include "sampler/python/reader.h"

enum python_target {
    PYTHON_TARGET_UNKNOWN,
    PYTHON_TARGET_OBJECT,
    /* A dead object on a free list, a weak reference, the collector's link, or code with its inline
     * caches. Most of what those point to is not kept by them. */
    PYTHON_TARGET_KEEPS_NOTHING,
};

/* The last two bound the block of the address. */
enum python_target python_target_at(struct python_reader *reader, uintptr_t address,
                                    uintptr_t start, uintptr_t end);

/* The address of the module in this block, or 0. */
uintptr_t python_module_in(struct python_reader *reader, uintptr_t block, size_t bytes);

/* A subinterpreter's state is a block, and the ends of each such list point into it. */
bool python_heads_collectors_list(struct python_reader *reader, uintptr_t address);
