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

#include <limits.h>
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

/* A small number for the place where a block was allocated. */
typedef uint32_t site_id;
enum { SITE_NONE, SITE_ID_BITS = 24 };

/* The block that realloc was given. Its size is 0 for any other call. */
struct replaced_block {
    size_t size;
    bool was_copied; /* and would have been, had no block been sampled */
};

struct malloc_observer {
    /* Draws the calling thread's next sample point. The allocator may discard a point and draw
     * again, so distances must be memoryless. NULL samples every block, at rate 0, from per-thread
     * caches. */
    struct sample_point (*next_point)(void);
    /* Optional. May turn down the block in which a point fell. */
    bool (*accepts)(size_t size, uint32_t rate);
    /* The call site may lie inside hprof. */
    block_tag (*sampled)(size_t size, uint32_t rate, const struct call_site *site);
    /* Optional. Follows `sampled`, except for some new, small blocks while all are sampled. */
    void (*placed)(block_tag tag, const void *block, struct replaced_block replaced);
    /* Optional. Also gets the blocks that an earlier observer tagged. `successor_size` is what
     * realloc was asked for, or 0. Returns the tag that the freed block keeps. */
    block_tag (*released)(size_t size, block_tag tag, size_t successor_size);
    /* Optional. Gets the thread's frees of unsampled blocks after malloc_watch_frees, until it
     * returns false. */
    bool (*freed_soon)(size_t size, site_id site);
    /* Optional. The free is then skipped. `tag` is the block's last one after a double free of a
     * small block, and otherwise 0. */
    void (*bad_free)(enum bad_free kind, void *pointer, block_tag tag,
                     const struct call_site *site);
    /* Clears sampled blocks below this size, so that no stale pointer in them hides a leak, and
     * unless it is 0 leaves a byte free after each sampled block, so that a pointer just past it
     * lies in no other block. */
    size_t cleared_below_bytes;
};

/* Installs, replaces or (NULL) removes the observer, which must stay valid for ever. Every thread
 * draws a new point at its next allocation. Not for signal handlers. */
void malloc_observe(const struct malloc_observer *observer);

/* A stack slot's distance in words from a call's stack pointer, above the address that it held. */
typedef uint64_t site_slot;
enum { SITE_SLOT_SHIFT = 48, SITE_MAX_SLOT_WORDS = UINT16_MAX, SITE_MAX_SLOTS = 35 };
/* The word is an address on the stack, and counts from the stack pointer too. */
#define SITE_SLOT_IS_RELATIVE (UINT64_C(1) << (SITE_SLOT_SHIFT - 1))

static inline site_slot site_slot_make(uint64_t words, uintptr_t held)
{
    return words << SITE_SLOT_SHIFT | (held & (SITE_SLOT_IS_RELATIVE - 1));
}

static inline size_t site_slot_offset_bytes(site_slot slot)
{
    return (slot >> SITE_SLOT_SHIFT) * sizeof(uintptr_t);
}

static inline uintptr_t site_slot_read(site_slot slot, uintptr_t sp)
{
    return *(const uintptr_t *)(sp + site_slot_offset_bytes(slot)) -
           (slot & SITE_SLOT_IS_RELATIVE ? sp : 0);
}

static inline bool site_slot_holds(site_slot slot, uintptr_t word)
{
    return !((word ^ slot) << (sizeof slot * CHAR_BIT - SITE_SLOT_SHIFT + 1));
}

/* A later call has the same site if it has the same return address and stack pointer, and these
 * slots hold the same. */
struct site_proof {
    bool may_cache;
    bool needs_fp; /* and if the frame pointer is as far from the stack pointer */
    /* The slots also show why the site ends there, so it is the same at any stack pointer. */
    bool is_whole;
    uintptr_t own_stack_start, own_stack_bytes; /* the known part of the thread's own stack */
    uint32_t slot_count;
    site_slot slots[SITE_MAX_SLOTS]; /* innermost first */
};

/* Runs like an observer's callback, but must not allocate. Always sets `may_cache`. Without a
 * proof, it only hears of the call, and no site is wanted. */
typedef site_id site_finder(const struct call_site *call, struct site_proof *proof);
/* Adds what no stack slot proves, so it runs after the cache too. It is first asked with SITE_NONE,
 * in case it needs no more. The rules are the finder's. */
typedef site_id site_refiner(const struct call_site *call, site_id found);

/* From now on and for good, each new block keeps its site and its requested size, offers no more
 * than that size, and has slack after it. Not for signal handlers. */
void malloc_keep_sites(site_finder *finder, site_refiner *refiner);
/* Makes every thread ask the finder anew. The finder may call it. */
void malloc_forget_sites(void);
/* In the child of a fork: the blocks that exist now are not this process's own. */
void malloc_age_sites(void);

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

/* A count that each allocation of the calling thread raises by its size, and at least by 1. Only
 * small differences mean anything. */
uint64_t malloc_thread_clock_bytes(void);

/* For `placed` to call. Unless sites are kept, `freed_soon` gets no site and a rounded size. */
void malloc_watch_frees(void);

/* Clears, then sets, bits in the tag of the live sampled block that holds the address, and gives
 * the tag as it was. False if there is no such block. */
bool malloc_change_tag(const void *address, block_tag set, block_tag clear, block_tag *old);

/* Sees every allocation and every free. With none installed, the fast paths pay nothing. */
struct malloc_listener {
    void (*allocated)(const void *block, size_t size);
    void (*freeing)(const void *block);
};

void malloc_listen(const struct malloc_listener *listener);
