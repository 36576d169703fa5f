/* Class SysAllocator, and MallocHook's two unhooked calls. Any thread. */
#pragma once

#include "override/gperftools/cxx/abi.h"

/* The SysAllocator that the program last set, or at first one that maps memory. */
struct cxx_object *system_allocator_get(void);
void system_allocator_set(struct cxx_object *allocator);
