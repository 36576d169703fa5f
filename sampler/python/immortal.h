/* Recognises the objects that Python never frees by design. From 3.12, each interned name is one,
 * and shutdown drops the last pointers to them. Safe in signal handlers. */
#pragma once

#include "sampler/python/reader.h"

/* Starts as all zero, and holds only while no memory is unmapped. */
struct python_immortal_search {
    uintptr_t checked_pages[PYTHON_CHECKED_PAGES];
};

bool python_is_immortal(struct python_immortal_search *search, uintptr_t block, size_t bytes);
