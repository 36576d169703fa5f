#include "malloc/resize.h"

#include "malloc/block.h"
#include "malloc/guard.h"
#include "malloc/release.h"
#include "malloc/threads/thread.h"

#include <errno.h>
#include <string.h>

/* A large block gives up its tail when it shrinks by an eighth, which keeps the headroom of one
 * that is growing. */
static bool resize_large(struct span *span, size_t size)
{
    if (size <= SMALL_MAX_BYTES)
        return false;
    if (size > span->bytes)
        return page_heap_resize(span, size_max(size, span->bytes + span->bytes / 8));
    if (size < span->large.requested_bytes && size <= span->bytes - span->bytes / 8)
        page_heap_resize(span, size);
    return true;
}

static void *keep_large(void *block, struct block_identity identity, const struct request *request,
                        struct sample_decision decision)
{
    struct span *span = identity.span;
    size_t old_size = block_usable_size(block, identity);
    size_t stale_end =
        span->region == NO_REGION ? size_min(span->bytes, request->size) : request->size;
    if (!resize_large(span, request->size))
        return NULL;
    sampling_tell_freeing(block);
    if (identity.kind == BLOCK_SAMPLED)
        sampling_release(span, identity.note);
    span->large.requested_bytes = request->size;
    block = (void *)span->start;
    if (decision.observer) {
        if (decision.observer->clears_blocks && stale_end > old_size)
            memset((char *)block + old_size, 0, stale_end - old_size);
        sampling_record(decision, span, block, request->size, &request->site);
    }
    sampling_tell_allocated(block, request->size);
    return block;
}

static void *keep_small(void *block, struct block_identity identity, const struct request *request,
                        struct sample_decision decision)
{
    if (!resize_fits(identity.span->block_bytes, request->size) ||
        (identity.kind == BLOCK_SAMPLED) != (decision.observer != NULL))
        return NULL;
    sampling_tell_freeing(block);
    if (decision.observer) {
        size_t old_size = block_usable_size(block, identity);
        if (decision.observer->clears_blocks && request->size > old_size)
            memset((char *)block + old_size, 0, request->size - old_size);
        sampling_release(identity.span, identity.note);
        sampling_record(decision, identity.span, block, request->size, &request->site);
    }
    sampling_tell_allocated(block, request->size);
    return block;
}

void *resize(void *block, struct request *request)
{
    struct block_identity identity = block_identify(block);
    bool is_bad = identity.kind == BLOCK_FREED || identity.kind == BLOCK_INVALID;
    if (is_bad)
        block_refuse(block, identity, &request->site);
    if (is_bad || request->size >= MAX_REQUEST_BYTES) {
        errno = ENOMEM;
        return NULL;
    }
    size_t old_size = block_usable_size(block, identity);
    void *moved;
    if (identity.kind == BLOCK_FROM_LIBC || guard_state.held) {
        moved = allocate(request);
    } else {
        struct heap *heap = thread_heap();
        struct sample_decision decision = sampling_count(heap, request->size);
        void *kept = identity.span->kind == SPAN_PAGE
                         ? keep_small(block, identity, request, decision)
                         : keep_large(block, identity, request, decision);
        if (kept)
            return kept;
        request->use = USE_GROWING;
        request->headroom_bytes = resize_headroom_bytes(old_size, request->size);
        moved = allocate_counted(heap, request, decision);
    }
    if (moved) {
        memcpy(moved, block, size_min(old_size, request->size));
        release(block);
    }
    return moved;
}
