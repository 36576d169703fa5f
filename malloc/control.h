/* The allocator as a whole: statistics, giving memory back, and holding it still. */
#pragma once

#include "base/numbers.h"
#include "malloc/statistics.h"

#include <stdbool.h>
#include <stddef.h>

/* Takes no lock, so it is safe in signal handlers, and approximate while other threads allocate. */
struct malloc_stats malloc_read_stats(void);
/* Its live_bytes, for frequent calls: other threads' caches may be as they were a moment ago. */
size_t malloc_recent_live_bytes(void);

/* Takes no lock either. */
struct malloc_traffic malloc_read_traffic(void);

/* Bytes of the blocks' mappings that are resident now, by asking the kernel; in a bigger heap
 * than this, about evenly spaced parts. Takes no lock. */
#define RESIDENT_EXACT_BYTES ((size_t)4 << 30)
size_t malloc_resident_bytes(void);

size_t malloc_thread_cache_bytes(void);
void malloc_flush_thread_cache(void);

/* Gives all free memory back, from every thread's caches and inside pages too. Returns how much
 * that was, which is nothing if malloc_is_interrupted. */
size_t malloc_release_memory(void);

/* Gives back what has lain unused for a whole period, if one has passed since the last time. The
 * allocator does so itself while the program allocates. Keeps errno, and is safe anywhere. */
#define MALLOC_IDLE_PERIOD_NS NS_PER_SECOND
void malloc_release_unused(void);
/* Whether that may find enough to be worth waking up for. */
bool malloc_has_unused(void);
/* Whether so much is retained that the process should not enter a long wait with it. Cheap. */
bool malloc_has_surplus(enum malloc_surplus surplus);
/* Gives that back at once. Keeps errno, and is safe anywhere. */
void malloc_release_surplus(enum malloc_surplus surplus);
/* Says whether a thread calls malloc_release_unused every period. */
void malloc_set_tended(bool is_tended);

/* For a process that is about to die: leaves the heap in few mappings. Safe anywhere. */
void malloc_join_mappings(void);

void malloc_set_retention(enum malloc_retention retention);

/* The usable size of the block that malloc(size) gives at this alignment; 0 if none can
 * exist. */
size_t malloc_rounded_size(size_t size, size_t alignment);

/* Whether the pointer is in one of this allocator's pages, or starts one of its large blocks. */
bool malloc_owns(const void *pointer);

/* Visits the threads that have allocated, but maybe not the first, and maybe some that are gone.
 * Safe anywhere. */
void malloc_each_thread(void (*visit)(int id, void *context), void *context);

/* Whether the calling thread holds an allocator lock. A signal handler that sees true must neither
 * allocate nor freeze. */
bool malloc_is_interrupted(void);

/* Takes every allocator lock, for a survey. The caller can still allocate and free. */
void malloc_freeze(void);
/* Gives up if a fork is under way, which may be waiting for a lock that the caller holds. */
bool malloc_try_freeze(void);
void malloc_thaw(void);

/* The same for a fork, but other threads do not wait for long: see threads/gate.h. */
void malloc_before_fork(void);
void malloc_after_fork_in_parent(void);
void malloc_after_fork_in_child(void);
/* For a copy of the process that no handler has prepared. If a thread that the child lacks was
 * inside the allocator, libc's malloc takes over. Safe in signal handlers. */
void malloc_after_raw_fork_in_child(void);
