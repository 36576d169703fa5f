#include "malloc/block.h"

#include "malloc/check.h"
#include "malloc/libc_heap.h"
#include "malloc/pages/page_heap.h"

enum block_kind block_identify_stray(const void *pointer, const struct span *span)
{
    if ((uintptr_t)pointer % MIN_ALIGNMENT)
        return BLOCK_INVALID;
    enum unit_state state = page_heap_unit_state((uintptr_t)pointer);
    if (state == UNIT_FOREIGN)
        return libc_heap_is_used() ? BLOCK_FROM_LIBC : BLOCK_INVALID;
    return state == UNIT_FREE || (span && span->kind == SPAN_SPARE) ? BLOCK_FREED : BLOCK_INVALID;
}

size_t block_usable_size(void *block, struct block_identity identity)
{
    switch (identity.kind) {
    case BLOCK_PLAIN:
        return sites_read(identity.span, (uintptr_t)block).size;
    case BLOCK_SAMPLED:
        return note_requested_bytes(identity.span, *identity.note);
    case BLOCK_FROM_LIBC:
        return libc_heap_usable_size(block);
    default:
        return 0;
    }
}

void block_refuse(void *block, struct block_identity identity, const struct call_site *site)
{
    bool is_double = identity.kind == BLOCK_FREED;
    block_tag tag = identity.note ? note_tag(*identity.note) : 0;
    if (!sampling_report_bad_free(is_double ? BAD_FREE_DOUBLE : BAD_FREE_INVALID, block, tag, site))
        malloc_fail_free(is_double ? BAD_FREE_DOUBLE : BAD_FREE_INVALID, block);
}

struct holder_search {
    uintptr_t address;
    struct span *span;
};

/* A large block is in the page map at its first unit only. */
static void find_holder(uintptr_t start, uintptr_t end, void *context)
{
    struct holder_search *search = context;
    if (search->address < start || search->address >= end)
        return;
    uintptr_t unit = align_down(search->address, UNIT_BYTES);
    while (!(search->span = page_map_find(unit)) && unit > start)
        unit -= UNIT_BYTES;
}

bool malloc_change_tag(const void *address, block_tag set, block_tag clear, block_tag *old)
{
    struct holder_search search = {.address = (uintptr_t)address};
    page_heap_each_mapping(find_holder, &search);
    const struct span *span = search.span;
    if (!span || search.address < span->first_block || search.address - span->start >= span->bytes)
        return false;
    uintptr_t start = span->first_block;
    if (span->kind == SPAN_PAGE)
        start += span_block_index(span, search.address) * span->block_bytes;
    struct block_identity identity = block_identify((void *)start);
    if (identity.kind != BLOCK_SAMPLED)
        return false;
    *old = note_tag(*identity.note);
    *identity.note = (*identity.note & ~note_tag(clear)) | note_tag(set);
    return true;
}
