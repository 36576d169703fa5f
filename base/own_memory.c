#include "base/own_memory.h"

#include "base/numbers.h"
#include "base/os/memory.h"
#include "base/os/os.h"
#include "base/os/threads.h"

enum { MAPPINGS_PER_BLOCK = 255 }; /* a block then fills 4 KiB */

struct mapping {
    atomic_uintptr_t start; /* 0 in an empty slot */
    atomic_size_t bytes;
};

/* The list grows by blocks, which are never freed. Each further block lists itself first. */
static struct block {
    struct block *_Atomic next;
    atomic_size_t slots_used;
    struct mapping mappings[MAPPINGS_PER_BLOCK];
} first_block;

static bool record_in(struct block *block, uintptr_t start, size_t bytes)
{
    for (size_t slot = 0; slot < MAPPINGS_PER_BLOCK; slot++) {
        struct mapping *mapping = &block->mappings[slot];
        uintptr_t empty = 0;
        if (mapping->start || !atomic_compare_exchange_strong(&mapping->start, &empty, start))
            continue;
        mapping->bytes = bytes;
        size_t used = block->slots_used;
        while (used <= slot && !atomic_compare_exchange_weak(&block->slots_used, &used, slot + 1)) {
        }
        return true;
    }
    return false;
}

static void add_block_after(struct block *last)
{
    size_t bytes = align_up(sizeof *last, os_page_bytes());
    struct block *block = os_map(bytes), *none = NULL;
    if (!block)
        return;
    record_in(block, (uintptr_t)block, bytes);
    if (!atomic_compare_exchange_strong(&last->next, &none, block))
        os_unmap(block, bytes);
}

static bool record(uintptr_t start, size_t bytes)
{
    for (struct block *block = &first_block; block; block = block->next) {
        if (record_in(block, start, bytes))
            return true;
        if (!block->next)
            add_block_after(block);
    }
    return false;
}

/* Never touched, so a leak scan finds nothing in it. */
static struct {
    uintptr_t start;
    atomic_size_t bytes;
    atomic_bool is_open;
} reserve;

void own_memory_keep_reserve(void)
{
    enum { MOST_BYTES = 8 * MIB, LIMIT_PER_BYTE = 64 };
    size_t limit = os_memory_limit_bytes();
    size_t bytes = align_down(size_min(limit / LIMIT_PER_BYTE, MOST_BYTES), os_page_bytes());
    if (limit != SIZE_MAX && (reserve.start = (uintptr_t)os_map(bytes)))
        reserve.bytes = bytes;
}

void own_memory_open_reserve(void)
{
    reserve.is_open = true;
}

/* A piece at a time, since the program's other threads would take all that is free. */
static void *take_from_reserve(size_t bytes)
{
    size_t left = reserve.is_open ? reserve.bytes : 0;
    while (bytes <= left && !atomic_compare_exchange_weak(&reserve.bytes, &left, left - bytes)) {
    }
    return bytes && bytes <= left ? (void *)(reserve.start + left - bytes) : NULL;
}

void *own_memory_map(size_t bytes)
{
    bytes = align_up(bytes, os_page_bytes());
    void *start = os_map(bytes) ?: take_from_reserve(bytes);
    if (!start)
        return NULL;
    if (!record((uintptr_t)start, bytes)) {
        os_unmap(start, bytes);
        return NULL;
    }
    /* Tables are sparse, and some kernels would back them with huge pages unasked. */
    os_set_huge_pages((uintptr_t)start, bytes, false);
    return start;
}

void *own_memory_map_once(void *_Atomic *start, size_t bytes)
{
    void *present = *start;
    if (present)
        return present;
    void *mapped = own_memory_map(bytes);
    if (atomic_compare_exchange_strong(start, &present, mapped))
        return mapped;
    own_memory_unmap(mapped);
    return present;
}

void own_memory_unmap(void *start)
{
    for (struct block *block = &first_block; start && block; block = block->next) {
        for (size_t slot = 0; slot < block->slots_used; slot++) {
            struct mapping *mapping = &block->mappings[slot];
            if (mapping->start != (uintptr_t)start)
                continue;
            /* Unlisted first: once it is unmapped, the address may be anyone's. */
            size_t bytes = atomic_exchange(&mapping->bytes, 0);
            mapping->start = 0;
            os_unmap(start, bytes);
            return;
        }
    }
}

char *own_memory_map_stack(size_t bytes)
{
    char *guard_page = own_memory_map(os_page_bytes() + bytes);
    if (!guard_page)
        return NULL;
    os_make_guard_page(guard_page);
    return guard_page + os_page_bytes();
}

void own_memory_unmap_stack(char *stack)
{
    own_memory_unmap(stack - os_page_bytes());
}

void own_memory_each(address_range_visitor *visit, void *context)
{
    for (struct block *block = &first_block; block; block = block->next) {
        for (size_t slot = 0; slot < block->slots_used; slot++) {
            uintptr_t start = block->mappings[slot].start;
            size_t bytes = block->mappings[slot].bytes;
            if (start && bytes)
                visit(start, start + bytes, context);
        }
    }
}
