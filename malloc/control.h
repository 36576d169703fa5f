/* The allocator as a whole: statistics, giving memory back, and holding it still. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct malloc_stats {
    size_t live_bytes;     /* blocks that the program holds, at their block sizes */
    size_t cached_bytes;   /* free blocks in threads' caches */
    size_t page_bytes;     /* free blocks, and waste, in pages that are in use */
    size_t retained_bytes; /* unused memory, kept resident for reuse */
    size_t released_bytes; /* address space that the kernel does not back */
    size_t mapped_bytes;   /* the five above together */
    size_t huge_bytes;     /* the part of live_bytes in blocks with a mapping of their own */
    size_t huge_blocks;
};

/* Takes no lock, so it is safe in signal handlers, and approximate while other threads allocate. */
struct malloc_stats malloc_read_stats(void);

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

/* Takes no lock either. */
struct malloc_traffic malloc_read_traffic(void);

/* Bytes of the blocks' mappings that are resident now, by asking the kernel; in a bigger heap
 * than this, about evenly spaced parts. Takes no lock. */
#define RESIDENT_EXACT_BYTES ((size_t)4 << 30)
size_t malloc_resident_bytes(void);

size_t malloc_thread_cache_bytes(void);
void malloc_flush_thread_cache(void);

/* Flushes the caller's cache and gives all unused memory back. Returns how much that was. */
size_t malloc_release_memory(void);

enum malloc_retention { RETAIN_ADAPTIVE, RETAIN_NOTHING, RETAIN_ALL };
void malloc_set_retention(enum malloc_retention retention);

/* The usable size of the block that malloc(size) gives at this alignment; 0 if none can exist. */
size_t malloc_rounded_size(size_t size, size_t alignment);

/* Whether the pointer is in one of this allocator's pages, or starts one of its large blocks. */
bool malloc_owns(const void *pointer);

/* Whether the calling thread holds an allocator lock. A signal handler that sees true must neither
 * allocate nor freeze. */
bool malloc_is_interrupted(void);

/* Takes every allocator lock, for a fork or a survey. The caller can still allocate and free, as
 * other fork handlers may. The child of a fork calls malloc_thaw_in_child instead. */
void malloc_freeze(void);
void malloc_thaw(void);
void malloc_thaw_in_child(void);
