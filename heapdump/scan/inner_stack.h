/* Tells whether a thread may be running on an array inside its own stack, so that live frames lie
 * below its stack pointer. Only while that thread stands still, and on a side stack. */
#pragma once

#include "base/arch/unwind.h"
#include "heapdump/scan/memory_map.h"

/* `stack` is the one that the thread was started on; the main thread's ends with its frames.
 * The registers go by DWARF number, with the pc inside an instruction; unknown ones are 0. */
bool inner_stack_may_be_in_use(const struct memory_map *map, struct address_range stack,
                               const uintptr_t registers[ARCH_REGISTER_COUNT]);
