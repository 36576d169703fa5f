#include "malloc/allocate.h"

#include "base/arch/wipe.h"
#include "base/os/os.h"
#include "malloc/large.h"
#include "malloc/libc_heap.h"
#include "malloc/stale_bytes.h"
#include "malloc/threads/gate.h"
#include "malloc/threads/reclaim.h"
#include "malloc/threads/thread.h"

#include <errno.h>
#include <string.h>

/* With more threads, occasional samples share the common arena's pages: a page for each thread and
 * class would hold a block or two. */
enum { MAX_THREADS_WITH_SAMPLED_PAGES = 8 };

enum { MIN_PROTECTED_BYTES = 4096 };

static bool shares_sampled_pages(const struct countdown_plan *plan)
{
    return !plan->samples_all &&
           registry_threads() > (plan_is_sparse(plan) ? 1 : MAX_THREADS_WITH_SAMPLED_PAGES);
}

static void *take_small(struct heap *heap, size_t bin, size_t cleared_bytes, enum block_use use)
{
    void *block = LIKELY(heap) ? cache_try_pop(heap, bin) : NULL;
    bool is_zero = false;
    if (!block && LIKELY(gate_enter(heap))) {
        if (!heap || (bin_is_sampled(bin) && shares_sampled_pages(&heap->plan)))
            block = uncached_take(arena_common(), bin, &is_zero);
        else if (cleared_bytes > CLEARED_MAX_BYTES) /* a cache would not know which are zero */
            block = uncached_take(heap->arena, bin, &is_zero);
        else
            block = cache_refill(heap, bin);
        gate_leave(heap);
    }
    if (block && cleared_bytes && !is_zero)
        stale_bytes_clear_for(use, block, cleared_bytes);
    return block;
}

ALWAYS_INLINE void *take(struct heap *heap, const struct request *request, size_t bytes,
                         struct sample_decision decision)
{
    size_t slack_bytes = sampling_slack_bytes(decision);
    /* A program may protect all of the page that an aligned block ends in, but not its trailer. */
    if (slack_bytes && request->alignment >= MIN_PROTECTED_BYTES)
        bytes = align_up(bytes, os_page_bytes());
    bytes += slack_bytes;
    enum block_use use = request->use != USE_ZEROED && sampling_clears(decision, request->size)
                             ? USE_SCANNED
                             : request->use;
    size_t size_class = request->alignment <= MIN_ALIGNMENT && bytes - 1 < SMALL_MAX_BYTES
                            ? size_class_of(bytes)
                            : size_class_aligned(bytes, request->alignment);
    if (size_class == NO_CLASS)
        return large_take(heap, request->size, bytes, request->alignment, use);
    return take_small(heap, decision.observer ? size_class + CLASS_COUNT : size_class,
                      block_use_clears(use) ? request->size : 0, use);
}

static NOINLINE void *take_after_releasing(struct heap *heap, const struct request *request,
                                           struct sample_decision decision)
{
    if (gate_gave_up)
        return NULL;
    reclaim_all();
    void *block = take(heap, request, request->size, decision);
    if (!block && !gate_gave_up)
        errno = ENOMEM;
    return block;
}

void *allocate_quietly(struct heap *heap, const struct request *request,
                       struct sample_decision decision)
{
    gate_gave_up = false;
    void *block = take(heap, request, request->size + request->headroom_bytes, decision);
    return LIKELY(block) ? block : take_after_releasing(heap, request, decision);
}

/* A fork is waiting for this thread. Or a signal handler has interrupted the allocator and calls it
 * again, most often by way of exit: the program's fault, but it would get away with it on libc. */
static NOINLINE void *allocate_from_libc(const struct request *request)
{
    void *block = libc_heap_allocate(request->size, request->alignment);
    return block && request->use == USE_ZEROED ? memset(block, 0, request->size) : block;
}

void *allocate_any(const struct request *request)
{
    if (UNLIKELY((request->size | request->alignment) >= MAX_REQUEST_BYTES)) {
        errno = ENOMEM;
        return NULL;
    }
    if (UNLIKELY(locks_state.held || libc_heap_takes_all()))
        return allocate_from_libc(request);
    struct heap *heap = thread_heap();
    struct sample_decision decision = sampling_count(heap, request->size);
    void *block = allocate_quietly(heap, request, decision);
    if (UNLIKELY(!block))
        return gate_gave_up ? allocate_from_libc(request) : NULL;
    allocate_announce(block, request, decision);
    return decision.observer ? arch_wipe_traces(block) : block;
}
