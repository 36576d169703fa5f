/* Tells what a pointer that the program passes is. Any thread. */
#pragma once

#include "malloc/sampling.h"

enum block_kind { BLOCK_PLAIN, BLOCK_SAMPLED, BLOCK_FROM_LIBC, BLOCK_FREED, BLOCK_INVALID };

struct block_identity {
    enum block_kind kind;
    struct span *span; /* of a plain or sampled block */
    uint64_t *note;    /* of a sampled block, or a freed one that was */
};

enum block_kind block_identify_stray(const void *pointer, const struct span *span);

ALWAYS_INLINE struct block_identity block_identify_in_sampled_page(struct span *page,
                                                                   const void *pointer)
{
    size_t index = span_block_index(page, (uintptr_t)pointer);
    if (!span_starts_block(page, (uintptr_t)pointer))
        return (struct block_identity){BLOCK_INVALID, NULL, NULL};
    uint64_t *note = &span_notes(page)[index];
    return (struct block_identity){*note & NOTE_LIVE ? BLOCK_SAMPLED : BLOCK_FREED, page, note};
}

/* A free block in a page of plain ones passes for live. */
ALWAYS_INLINE struct block_identity block_identify(const void *pointer)
{
    uintptr_t address = (uintptr_t)pointer;
    struct span *span = page_map_find(address);
    if (span && span->kind == SPAN_PAGE && bin_is_sampled(span->bin))
        return block_identify_in_sampled_page(span, pointer);
    if (span && span->kind == SPAN_PAGE)
        return span_starts_block(span, address)
                   ? (struct block_identity){BLOCK_PLAIN, span, NULL}
                   : (struct block_identity){BLOCK_INVALID, NULL, NULL};
    if (span && span->kind == SPAN_LARGE && span->first_block == address)
        return (struct block_identity){span->large.note & NOTE_LIVE ? BLOCK_SAMPLED : BLOCK_PLAIN,
                                       span, &span->large.note};
    return (struct block_identity){block_identify_stray(pointer, span), NULL, NULL};
}

/* Tells the listener and the observer that a plain or sampled block is going. */
ALWAYS_INLINE void block_announce_end(const void *block, struct block_identity identity,
                                      size_t successor_size)
{
    sampling_tell_freeing(block);
    if (identity.kind == BLOCK_SAMPLED)
        sampling_release(identity.span, identity.note, successor_size);
}

/* A sampled block offers only what was asked for, since the leak scan reads no further. */
size_t block_usable_size(void *block, struct block_identity identity);

/* Reports a freed or invalid block. Returns only if an observer took the report. */
void block_refuse(void *block, struct block_identity identity, const struct call_site *site);
