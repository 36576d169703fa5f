/* How profilers watch the allocator.
 *
 * Every thread counts requested bytes down (a size of 0 counts as 1). The allocation that takes
 * the count below zero is sampled: its block carries a tag and its requested size until it is
 * freed. A realloc counts as a free and a new allocation, whether or not the block moves.
 *
 * Callbacks run on the program's thread and stack, which may be tiny, with no allocator lock held.
 * They must keep errno. Whatever they allocate is not sampled. */
#pragma once

#include "base/arch/arch.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The observer's note on a block: any value of BLOCK_TAG_BITS bits. */
typedef uint64_t block_tag;
enum { BLOCK_TAG_BITS = 47 };

struct sample_point {
    uint64_t distance_bytes; /* 0 samples the next allocation, whatever its size */
    uint32_t rate;           /* handed to `sampled`, to say how the distance was drawn */
};

enum bad_free { BAD_FREE_DOUBLE, BAD_FREE_INVALID };

struct malloc_observer {
    /* Draws the calling thread's next sample point. The allocator may discard a point and draw
     * again, so distances must be memoryless. NULL samples every block, at rate 0, from per-thread
     * caches. */
    struct sample_point (*next_point)(void);
    /* The call site may lie inside hprof. */
    block_tag (*sampled)(size_t size, uint32_t rate, const struct call_site *site);
    /* Optional. Also gets the blocks that an earlier observer tagged. */
    void (*released)(size_t size, block_tag tag);
    /* Optional. The free is then skipped. `tag` is the block's last one after a double free of a
     * small block, and otherwise 0. */
    void (*bad_free)(enum bad_free kind, void *pointer, block_tag tag,
                     const struct call_site *site);
    /* Clears sampled blocks, so that no stale pointer in them hides a leak. */
    bool clears_blocks;
};

/* Installs, replaces or (NULL) removes the observer, which must stay valid for ever. Every thread
 * draws a new point at its next allocation. Not for signal handlers. */
void malloc_observe(const struct malloc_observer *observer);

/* Called once, inside the process's first allocation, which may precede every constructor and the
 * setting of `environ`. It may call malloc_observe. The allocator's definition is weak and empty.
 */
void malloc_first_use(void);

/* While paused, the calling thread's allocations are neither sampled nor counted down. Pauses nest.
 * For calls into libc that hprof makes on its own account. */
void malloc_pause_sampling(void);
void malloc_resume_sampling(void);

/* Makes the calling thread draw a new point at its next allocation. */
void malloc_redraw_sample_point(void);

/* Clears, then sets, bits in the tag of the live sampled block that holds the address, and gives
 * the tag as it was. False if there is no such block. */
bool malloc_change_tag(const void *address, block_tag set, block_tag clear, block_tag *old);

/* Sees every allocation and every free. With none installed, the fast paths pay nothing. */
struct malloc_listener {
    void (*allocated)(const void *block, size_t size);
    void (*freeing)(const void *block);
};

void malloc_listen(const struct malloc_listener *listener);
