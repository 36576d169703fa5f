/* Tells whether a stopped thread may be running on an array inside its own stack, so that live
 * frames lie below its stack pointer. Only while that thread stands still. */
#pragma once

#include "heapdump/leak/walker.h"

/* `used` runs from the thread's stack pointer to the top of its stack. It is searched for what
 * makecontext and the kernel's delivery of a signal leave at the top of a new stack. */
bool inner_stack_may_be_in_use(const struct memory_map *map, struct address_range used);
