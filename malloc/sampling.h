/* The allocator's side of observer.h: the byte countdown, and the notes on sampled blocks.
 * Any thread; `heap` is the caller's, or NULL. */
#pragma once

#include "malloc/sites.h"
#include "malloc/threads/heap.h"

/* A sampled block's note: whether it is live, its unrequested bytes (if small), and its tag.
 * Freeing it clears only NOTE_LIVE. */
#define NOTE_LIVE (UINT64_C(1) << 63)

static inline block_tag note_tag(uint64_t note)
{
    return note & ((UINT64_C(1) << BLOCK_TAG_BITS) - 1);
}

static inline uint64_t note_make(size_t slack_bytes, block_tag tag)
{
    return NOTE_LIVE | (uint64_t)slack_bytes << BLOCK_TAG_BITS | note_tag(tag);
}

static inline size_t note_requested_bytes(const struct span *span, uint64_t note)
{
    if (span->kind != SPAN_PAGE)
        return span->large.requested_bytes;
    return span->block_bytes - ((note & ~NOTE_LIVE) >> BLOCK_TAG_BITS);
}

struct sample_decision {
    const struct malloc_observer *observer; /* NULL unless the allocation is sampled */
    uint32_t rate;
};

/* What a block needs beyond its requested size. */
static inline size_t sampling_slack_bytes(struct sample_decision decision)
{
    if (decision.observer)
        return decision.observer->cleared_below_bytes || sites_are_kept();
    return sites_are_kept() ? TRAILER_BYTES : 0;
}

static inline bool sampling_clears(struct sample_decision decision, size_t size)
{
    return decision.observer && size < decision.observer->cleared_below_bytes;
}

/* Counts an allocation down. Also does the thread's periodic work, and reopens its fast paths. */
struct sample_decision sampling_count(struct heap *heap, size_t size);

/* Tells the observer of a block in a sampled page or a large span, and notes its answer. */
void sampling_record(struct sample_decision decision, void *block, size_t size,
                     const struct call_site *site, struct replaced_block replaced);
/* Tells the observer that a block is going. Its note is left live, since a leak scan must see the
 * block for as long as it holds the only copy of the program's pointers. */
void sampling_release(const struct span *span, uint64_t *note, size_t successor_size);
/* For a plain block that is freed while the heap's key is WATCHED_FAST_KEY. */
void sampling_watch_free(struct heap *heap, const struct span *span, const void *block);
void sampling_stop_watching(struct heap *heap);

/* Returns false if no observer takes the report. */
bool sampling_report_bad_free(enum bad_free kind, void *pointer, block_tag tag,
                              const struct call_site *site);

void sampling_refresh_plan(struct heap *heap);

extern HIDDEN const struct malloc_observer *_Atomic sampling_observer;
extern HIDDEN const struct malloc_listener *_Atomic sampling_listener;

static inline bool sampling_is_observed(void)
{
    return atomic_load_explicit(&sampling_observer, memory_order_relaxed) || sites_are_kept();
}

static inline bool sampling_hears_releases(void)
{
    /* Pairs with malloc_observe. */
    const struct malloc_observer *observer =
        atomic_load_explicit(&sampling_observer, memory_order_acquire);
    return observer && observer->released;
}

/* The listener that should hear of the calling thread's blocks, or NULL. */
const struct malloc_listener *sampling_active_listener(void);

static inline void sampling_tell_allocated(const void *block, size_t size)
{
    const struct malloc_listener *listener;
    if (UNLIKELY(atomic_load_explicit(&sampling_listener, memory_order_relaxed)) &&
        (listener = sampling_active_listener()))
        listener->allocated(block, size);
}

static inline void sampling_tell_freeing(const void *block)
{
    const struct malloc_listener *listener;
    if (UNLIKELY(atomic_load_explicit(&sampling_listener, memory_order_relaxed)) &&
        (listener = sampling_active_listener()))
        listener->freeing(block);
}
