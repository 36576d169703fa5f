/* Recognises the blocks that Python never frees by design. Safe in signal handlers. */
#pragma once

#include "sampler/python/reader.h"
#include "sampler/stack/stack_id.h"

/* Starts as all zero, and holds only while no memory is unmapped. */
struct python_immortal_search {
    uintptr_t checked_pages[PYTHON_CHECKED_PAGES];
};

/* From 3.12 each interned name is, and shutdown drops the last pointers to them. */
bool python_is_immortal(struct python_immortal_search *search, uintptr_t block, size_t bytes);

/* Whether the block is a lock of the interpreter's. Up to 3.13, the child of a fork drops
 * those that another thread may have held. */
bool python_is_own_lock(struct python_immortal_search *search, uintptr_t block, size_t bytes,
                        stack_id stack);
