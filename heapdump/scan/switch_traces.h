/* Looks through a stack that cannot be unwound for traces of a switch to an array inside it. A
 * stale trace counts too. Only while its thread stands still, and on a side stack. */
#pragma once

#include "heapdump/scan/memory_map.h"

/* How long before its call or its return address a switch sets the stack pointer. */
enum { SWITCH_CODE_BYTES = 32 };

/* `sp` and `pc` are those of the frame where unwinding ended, which lies in a module. */
bool switch_traces_exist(const struct memory_map *map, struct address_range stack, uintptr_t sp,
                         uintptr_t pc);
