/* What the allocator asks of the kernel's memory manager. Keeps errno. Safe anywhere, but the
 * calls that take pages from the program also run any hook that it has put in libc. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Like os_map. The size is a whole number of pages, and the alignment a power of two. */
void *os_map_aligned(size_t bytes, size_t alignment);

/* Like os_map, at this place only. Replaces nothing that is there. */
bool os_map_at(uintptr_t start, size_t bytes);

/* As os_unmap, for memory that the program has used. */
void os_release(uintptr_t start, size_t bytes);

/* Resizes a mapping without copying, moving it if need be. NULL leaves it as it was. */
void *os_remap(void *start, size_t old_bytes, size_t new_bytes);

/* Drops the pages, which then read as zero. Fails if the program has locked one of them. */
bool os_purge(uintptr_t start, size_t bytes);
/* The same for hprof's own tables. It runs no hook of the program's, so it is safe inside fork. */
bool os_purge_own(uintptr_t start, size_t bytes);

/* Lets the kernel drop those of the pages that have not been written again when it needs memory. */
void os_offer(uintptr_t start, size_t bytes);

/* Brings the pages in, for much less than a fault each. Does nothing before Linux 5.14. */
void os_prefault(uintptr_t start, size_t bytes);

/* As mprotect. */
bool os_protect(uintptr_t start, size_t bytes, int rights);
bool os_make_writable(uintptr_t start, size_t bytes);

/* Says whether later faults in the range should bring in huge pages. */
void os_set_huge_pages(uintptr_t start, size_t bytes, bool wanted);

/* The lower of the limits on address space and on data; SIZE_MAX if there is none. */
size_t os_memory_limit_bytes(void);
