#include "malloc/release.h"

#include "base/allocator_functions.h"
#include "malloc/block.h"
#include "malloc/large.h"
#include "malloc/libc_heap.h"
#include "malloc/sampled_path.h"
#include "malloc/threads/gate.h"
#include "malloc/threads/page.h"
#include "malloc/threads/thread.h"

/* Blocks that were freed while a fork waited for their thread, linked through their first word. */
static void **_Atomic deferred;

/* Occasional samples go to this thread's cache wherever they are from, so that the next one needs
 * no lock. */
static bool stays(const struct heap *heap, page_key key)
{
    size_t bin = page_key_bin(key);
    return key - bin == heap->arena->key || (bin_is_sampled(bin) && plan_is_sparse(&heap->plan));
}

static bool give_small(struct heap *heap, void *block)
{
    page_key key = page_map_key((uintptr_t)block);
    size_t bin = page_key_bin(key);
    bool is_kept = heap && stays(heap, key);
    bool may_adopt = !is_kept && arena_is_orphan(key);
    if (is_kept ? cache_try_push(heap, bin, block)
                : heap && !may_adopt && cache_try_send_home(heap, key, bin_block_bytes(bin), block))
        return true;
    if (!gate_enter(heap))
        return false;
    if (!heap)
        uncached_give(block);
    else if (is_kept || (may_adopt && page_adopt(heap->arena, block)))
        cache_overflow(heap, bin, block);
    else
        cache_outbox_overflow(heap, key, block);
    gate_leave(heap);
    return true;
}

static void give(struct heap *heap, struct span *span, void **block)
{
    if (LIKELY(span->kind == SPAN_PAGE ? give_small(heap, block) : large_give(heap, span, block)))
        return;
    for (*block = atomic_load(&deferred);
         !atomic_compare_exchange_weak(&deferred, (void ***)block, block);) {
    }
    if (!atomic_load(&gate_pending_fork))
        release_deferred();
}

void release_deferred(void)
{
    for (void **block = atomic_exchange(&deferred, NULL), **next; block; block = next) {
        next = *block;
        give(NULL, page_map_known_span((uintptr_t)block), block);
    }
}

void release_quietly(void *block, struct span *span, uint64_t *note)
{
    if (note)
        *note &= ~NOTE_LIVE;
    struct heap *heap = thread_heap_to_free();
    if (heap && UNLIKELY(atomic_load_explicit(&heap->plan_is_stale, memory_order_relaxed)))
        sampling_refresh_plan(heap);
    give(heap, span, block);
}

static NOINLINE void release_any(void *block)
{
    /* While the allocator is interrupted (see allocate.c), a block of its own has to be lost. */
    if (UNLIKELY(locks_state.held) && page_map_find((uintptr_t)block))
        return;
    struct block_identity identity = block_identify(block);
    if (UNLIKELY(identity.kind == BLOCK_FROM_LIBC)) {
        libc_heap_free(block);
        return;
    }
    if (UNLIKELY(!identity.span || identity.kind == BLOCK_FREED)) {
        block_refuse(block, identity, &CALL_SITE());
        return;
    }
    struct heap *heap = current_heap;
    if (identity.kind == BLOCK_PLAIN &&
        UNLIKELY(atomic_load_explicit(&heap->fast_key, memory_order_relaxed) == WATCHED_FAST_KEY))
        sampling_watch_free(heap, identity.span, block);
    block_announce_end(block, identity, 0);
    release_quietly(block, identity.span, identity.note);
}

/* The commonest cases after the fast path: a plain block of another running thread, and under a
 * leak check, a sampled one of this thread. */
void release_slow(void *block, page_key key)
{
    struct heap *heap = current_heap;
    page_key own_key = atomic_load_explicit(&heap->fast_key, memory_order_relaxed);
    size_t bin = page_key_bin(key);
    if (key - bin == own_key) {
        if (bin_is_sampled(bin) && !sampling_hears_releases() &&
            sampled_path_release(heap, bin, block))
            return;
    } else if (key && LIKELY(!bin_is_sampled(bin)) && LIKELY(own_key < NO_FAST_KEY) &&
               !arena_is_orphan(key) && LIKELY(!locks_state.held) &&
               cache_try_send_home(heap, key, size_class_bytes[bin], block)) {
        return;
    }
    if (block)
        release_any(block);
}

SERVES(CALL_FREE, release_slow);
SERVES(CALL_FREE, release_any);
SERVES(CALL_FREE, release_quietly);
