/* Copies of the names of the Python functions that stacks have held, and a frame for each of their
 * lines. Entries never change and are never freed.
 * Lock-free: safe from any thread, in signal handlers and across fork. */
#pragma once

#include "profile/locations.h"
#include "sampler/python/code.h"
#include "sampler/stack/frames.h"

/* Once there are too many, new functions share one frame. NULL when out of memory. */
const struct frame *python_frame_of(const struct python_layout *layout,
                                    const struct python_code *code, intptr_t instruction);

/* Whether half of the room for functions or lines is taken. */
bool python_functions_are_many(void);
bool python_functions_have_lost_names(void);

/* For a frame that has `is_python`. */
const struct python_source *python_source_of(const struct frame *frame);
