#include "malloc/sampled_path.h"

#include "malloc/libc_heap.h"
#include "malloc/stale_bytes.h"
#include "malloc/threads/gate.h"

#include <errno.h>
#include <string.h>

static NOINLINE void *refill(struct heap *heap, size_t bin)
{
    gate_gave_up = false;
    if (!gate_enter(heap))
        return NULL;
    void *block = cache_refill(heap, bin);
    gate_leave(heap);
    return block;
}

static NOINLINE void *fail(const struct malloc_observer *observer, size_t size, block_tag tag)
{
    if (observer->released)
        observer->released(size, tag, 0);
    void *block = gate_gave_up ? libc_heap_allocate(size, MIN_ALIGNMENT) : NULL;
    if (block)
        return memset(block, 0, size);
    errno = ENOMEM;
    return NULL;
}

/* The observer runs first, so that no frame of its saves the block's address, where a leak scan
 * would find it. It may allocate, and so empty the cache. */
void *sampled_path_allocate(size_t size, size_t bin, bool zeroed, const struct call_site *site)
{
    struct heap *heap = current_heap;
    const struct malloc_observer *observer = heap->plan.observer;
    heap->countdown_bytes -= size;
    sampling_pauses++;
    block_tag tag = observer->sampled(size, 0, site);
    sampling_pauses--;
    void *block = cache_try_pop(heap, bin);
    if (UNLIKELY(!block) && !(block = refill(heap, bin)))
        return fail(observer, size, tag);
    struct span *page = page_map_known_span((uintptr_t)block);
    span_notes(page)[span_block_index(page, (uintptr_t)block)] =
        note_make(page->block_bytes - size, tag);
    if (zeroed || observer->cleared_below_bytes)
        stale_bytes_clear_for(zeroed ? USE_ZEROED : USE_SCANNED, block, size);
    return block;
}
