#include "malloc/resize.h"

#include "base/arch/wipe.h"
#include "malloc/block.h"
#include "malloc/large.h"
#include "malloc/pages/huge_pages.h"
#include "malloc/release.h"
#include "malloc/threads/gate.h"
#include "malloc/threads/thread.h"

#include <errno.h>
#include <string.h>

/* Returns the block's start if it can take the new size without a copy, else NULL. */
static void *keep(struct heap *heap, void *block, struct block_identity identity, size_t old_size,
                  size_t size, bool is_sampled)
{
    if (identity.span->kind != SPAN_PAGE)
        return large_resize(heap, identity.span, size);
    bool suits = (identity.kind == BLOCK_SAMPLED) == is_sampled;
    return suits && size <= SMALL_MAX_BYTES &&
                   resize_fits(block, identity.span->block_bytes, old_size, size)
               ? block
               : NULL;
}

enum { PIECE_BYTES = 4096 };

static bool is_zero(const char *piece)
{
    return !piece[0] && !memcmp(piece, piece + 1, PIECE_BYTES - 1);
}

/* Writes no zeros over zeros, so what the program has not touched stays out of memory. */
static void copy_into(const struct span *span, char *to, const char *from, size_t bytes)
{
    size_t done = 0;
    for (size_t at = -(uintptr_t)to % PIECE_BYTES;
         span->kind == SPAN_LARGE && at + PIECE_BYTES <= bytes; at += PIECE_BYTES) {
        if (is_zero(from + at) && (at >= span->large.dirty_bytes || is_zero(to + at))) {
            memcpy(to + done, from + done, at - done);
            done = at + PIECE_BYTES;
        }
    }
    memcpy(to + done, from + done, bytes - done);
}

static void *resize_own(void *block, struct block_identity identity, struct request *request)
{
    struct heap *heap = thread_heap();
    /* No free may come for long, and until then the fast path would stay closed. */
    if (heap)
        sampling_stop_watching(heap);
    struct sample_decision decision = sampling_count(heap, request->size);
    struct span *span = identity.span;
    size_t old_size = block_usable_size(block, identity);
    /* What the kernel adds to a mapping is zero already. */
    size_t stale_end =
        span->region == NO_REGION ? size_min(span_block_bytes(span), request->size) : request->size;

    char *kept = keep(heap, block, identity, old_size,
                      request->size + sampling_slack_bytes(decision), decision.observer);
    request->replaced = (struct replaced_block){
        .size = size_max(old_size, 1),
        .was_copied = !kept && (span->kind != SPAN_PAGE || request->size > span->block_bytes),
    };
    if (kept) {
        block_announce_end(block, identity, request->size);
        if (sampling_clears(decision, request->size) && stale_end > old_size)
            memset(kept + old_size, 0, stale_end - old_size);
        if (span->kind == SPAN_LARGE) {
            span->large.requested_bytes = request->size;
            span->large.note = span->large.trailer = 0;
        }
        allocate_announce(kept, request, decision);
        return decision.observer ? arch_wipe_traces(kept) : kept;
    }

    request->headroom_bytes = resize_headroom_bytes(heap, old_size, request->size);
    if (request->size > LEAST_MAPPED_BYTES &&
        huge_pages_suit_growth((uintptr_t)block, old_size, request->size))
        request->use = USE_GROWING;
    void *moved = allocate_quietly(heap, request, decision);
    if (!moved)
        return NULL;
    const struct span *new_span = page_map_known_span((uintptr_t)moved);
    if (request->headroom_bytes && new_span->kind == SPAN_PAGE)
        resize_mark_headroom(moved, new_span->block_bytes, request->size);
    /* In this order, a profile never counts both blocks at once. */
    block_announce_end(block, identity, request->size);
    allocate_announce(moved, request, decision);
    copy_into(new_span, moved, block, size_min(old_size, request->size));
    release_quietly(block, span, identity.note);
    return decision.observer ? arch_wipe_deep_traces(moved) : moved;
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
    if (identity.span && !locks_state.held) {
        void *resized = resize_own(block, identity, request);
        if (LIKELY(resized) || !gate_gave_up)
            return resized;
    }
    void *moved = allocate_any(request);
    if (moved) {
        memcpy(moved, block, size_min(block_usable_size(block, identity), request->size));
        release(block);
    }
    return moved;
}
