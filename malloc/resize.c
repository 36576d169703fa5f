#include "malloc/resize.h"

#include "base/arch/wipe.h"
#include "malloc/block.h"
#include "malloc/large.h"
#include "malloc/pages/huge_pages.h"
#include "malloc/release.h"
#include "malloc/stale_bytes.h"
#include "malloc/threads/gate.h"
#include "malloc/threads/thread.h"

#include <errno.h>
#include <string.h>

/* Sampling moves a small block to a page of the other kind, but leaves it the room that it would
 * have had. So the program's own moves come where they would without a profiler. */
static bool fits_its_class(const void *block, const struct span *span, size_t old_size, size_t size,
                           struct sample_decision decision)
{
    size_t bytes = size + size_max(sampling_slack_bytes(decision),
                                   sampling_slack_bytes((struct sample_decision){0}));
    return span->kind == SPAN_PAGE && bytes <= SMALL_MAX_BYTES &&
           resize_fits(block, span->bin % CLASS_COUNT, old_size, bytes);
}

static size_t headroom_for_move(const struct heap *heap, const struct span *span, size_t old_size,
                                size_t bytes, bool fits)
{
    if (fits)
        return size_min(span->block_bytes, SMALL_MAX_BYTES) - bytes;
    size_t old_bytes = span->kind == SPAN_PAGE ? span->block_bytes : old_size;
    size_t headroom_bytes =
        bytes > old_size ? resize_headroom_bytes(heap, old_bytes, size_max(bytes, old_bytes + 1))
                         : 0;
    return bytes + headroom_bytes > SMALL_MAX_BYTES
               ? large_limit_headroom(old_bytes, bytes, headroom_bytes)
               : headroom_bytes;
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

    size_t bytes = request->size + sampling_slack_bytes(decision);
    bool fits = fits_its_class(block, span, old_size, request->size, decision);
    char *kept = span->kind != SPAN_PAGE ? large_resize(heap, span, bytes)
                 : fits && (identity.kind == BLOCK_SAMPLED) == (decision.observer != NULL) ? block
                                                                                           : NULL;
    /* The last class is a little bigger than any request that it serves. */
    size_t replaced_size = span->kind == SPAN_PAGE ? size_min(old_size, SMALL_MAX_BYTES) : old_size;
    request->replaced =
        (struct replaced_block){.size = size_max(replaced_size, 1), .was_copied = !kept && !fits};
    if (kept) {
        block_announce_end(block, identity, request->size);
        if (sampling_clears(decision, request->size) && stale_end > old_size)
            stale_bytes_clear_for(USE_SCANNED, kept + old_size, stale_end - old_size);
        if (span->kind == SPAN_LARGE) {
            large_note_headroom(span, request->size);
            span->large.requested_bytes = request->size;
            span->large.note = span->large.trailer = 0;
        }
        allocate_announce(kept, request, decision);
        return decision.observer ? arch_wipe_traces(kept) : kept;
    }

    request->headroom_bytes = headroom_for_move(heap, span, old_size, bytes, fits);
    if (request->size > LEAST_MAPPED_BYTES &&
        huge_pages_suit_growth((uintptr_t)block, old_size, request->size))
        request->use = USE_GROWING;
    void *moved = allocate_quietly(heap, request, decision);
    if (!moved)
        return NULL;
    struct span *new_span = page_map_known_span((uintptr_t)moved);
    if (new_span->kind == SPAN_LARGE)
        large_note_headroom(new_span, request->size);
    else if (request->headroom_bytes)
        resize_mark_headroom(moved, new_span->bin % CLASS_COUNT, request->size);
    /* In this order, a profile never counts both blocks at once. */
    block_announce_end(block, identity, request->size);
    allocate_announce(moved, request, decision);
    copy_into(new_span, moved, block, size_min(old_size, request->size));
    release_quietly(block, span, identity.note);
    return decision.observer ? arch_wipe_deep_traces(moved) : moved;
}

/* A large buffer that grows by small steps mostly has the room already. */
static bool grows_unobserved(struct block_identity identity, size_t size)
{
    struct span *span = identity.span;
    if (!span || identity.kind != BLOCK_PLAIN || span->kind != SPAN_LARGE ||
        sampling_is_observed() || sampling_active_listener() ||
        size < span->large.requested_bytes || size > span_block_bytes(span))
        return false;
    large_note_headroom(span, size);
    span->large.requested_bytes = size;
    return true;
}

void *resize(void *block, struct request *request)
{
    struct block_identity identity = block_identify(block);
    if (grows_unobserved(identity, request->size))
        return block;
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
