/* What the allocator tells about its memory, and how much of it the program wants kept. */
#pragma once

#include <stddef.h>

struct malloc_stats {
    size_t live_bytes;     /* blocks that the program holds, at their block sizes */
    size_t cached_bytes;   /* free blocks in threads' caches */
    size_t page_bytes;     /* free blocks, and waste, in spans that are in use */
    size_t retained_bytes; /* unused memory, kept resident for reuse */
    size_t released_bytes; /* memory that was given back, or is yet to be used */
    size_t mapped_bytes;   /* the five above together */
    size_t huge_bytes;     /* the part of live_bytes in blocks with a mapping of their own */
    size_t huge_blocks;
};

struct malloc_flow {
    size_t count, bytes;
};

/* Totals since the process began. */
struct malloc_traffic {
    struct malloc_flow mapped;    /* address space taken from the kernel */
    struct malloc_flow committed; /* unbacked memory put to use */
    struct malloc_flow released;  /* memory given back */
    size_t release_rounds;        /* searches for memory to give back */
};

enum malloc_retention { RETAIN_ADAPTIVE, RETAIN_NOTHING, RETAIN_ALL };

/* How much retained memory is too much: for a process that is idle, or for one that may be so next.
 */
enum malloc_surplus { SURPLUS_SMALL, SURPLUS_LARGE };
