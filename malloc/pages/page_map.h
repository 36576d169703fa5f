/* Says what lies at an address, unit by unit. Any thread may read it without a lock; an entry is
 * written by whoever holds its span.
 *
 * A page is entered at each of its units, a large block at its first only. */
#pragma once

#include "base/compiler.h"
#include "malloc/size_class.h"
#include "malloc/span.h"

#include <stdatomic.h>

enum {
    ADDRESS_BITS = 48,
    /* Both levels are small, since all of them counts against the program's limits. */
    LEAF_SHIFT = 28,
    LEAF_UNITS = 1 << (LEAF_SHIFT - UNIT_SHIFT),
    ROOT_ENTRIES = 4096,
};

/* A page's arena and bin in one word, which is all that free's fast path reads. 0 for no page. */
typedef uint32_t page_key;
enum { PAGE_KEY_BIN_BITS = 8 };
_Static_assert(BIN_COUNT <= 1 << PAGE_KEY_BIN_BITS, "a key holds any bin");

static inline size_t page_key_bin(page_key key)
{
    return key & ((1U << PAGE_KEY_BIN_BITS) - 1);
}

static inline size_t page_key_arena(page_key key)
{
    return key >> PAGE_KEY_BIN_BITS;
}

struct page_map_leaf {
    _Atomic page_key keys[LEAF_UNITS];
    struct span *_Atomic spans[LEAF_UNITS];
    /* Of those that share a root entry, a terabyte apart. The entry names the first. */
    struct page_map_leaf *_Atomic next;
    uintptr_t name;
};

/* Entries are read relaxed: whoever passes a block to another thread orders the writes to them. */
extern HIDDEN struct page_map_root_entry {
    _Atomic uintptr_t name; /* of the first leaf */
    struct page_map_leaf *_Atomic first_leaf;
} page_map_root[ROOT_ENTRIES];

/* The keys of the stretch where the first regions lie are here, and not in the leaves. So free
 * finds one with a single load, and the next malloc often waits for that. */
#define HOME_BYTES ((uintptr_t)2 << 30)
extern HIDDEN uintptr_t page_map_home_start; /* set once, before there is any page */
extern HIDDEN _Atomic page_key page_map_home_keys[HOME_BYTES >> UNIT_SHIFT];

/* False for a misaligned address. */
static inline bool page_map_is_home(uintptr_t address)
{
    return !((address - page_map_home_start) & ~(HOME_BYTES - MIN_ALIGNMENT));
}

static inline _Atomic page_key *page_map_home_key(uintptr_t address)
{
    return &page_map_home_keys[(address - page_map_home_start) >> UNIT_SHIFT];
}

static inline struct page_map_root_entry *page_map_root_entry(uintptr_t address)
{
    return &page_map_root[(address >> LEAF_SHIFT) % ROOT_ENTRIES];
}

/* For an address that is aligned like a block, this names its leaf. It is never 0. */
static inline uintptr_t page_map_leaf_name(uintptr_t address)
{
    return address | (((uintptr_t)1 << LEAF_SHIFT) - MIN_ALIGNMENT);
}

static inline size_t page_map_slot(uintptr_t address)
{
    return (address >> UNIT_SHIFT) % LEAF_UNITS;
}

/* The acquire loads here pair with page_map_cover. */
static inline bool page_map_is_in_first_leaf(uintptr_t address)
{
    return atomic_load_explicit(&page_map_root_entry(address)->name, memory_order_acquire) ==
           page_map_leaf_name(address);
}

static inline struct page_map_leaf *page_map_first_leaf(uintptr_t address)
{
    return atomic_load_explicit(&page_map_root_entry(address)->first_leaf, memory_order_acquire);
}

static inline struct page_map_leaf *page_map_leaf(uintptr_t address)
{
    address = align_down(address, MIN_ALIGNMENT);
    if (LIKELY(page_map_is_in_first_leaf(address)))
        return page_map_first_leaf(address);
    struct page_map_leaf *leaf = page_map_first_leaf(address);
    while (leaf && leaf->name != page_map_leaf_name(address))
        leaf = atomic_load_explicit(&leaf->next, memory_order_acquire);
    return leaf;
}

/* NULL for an address that nothing covers. */
static inline _Atomic page_key *page_map_key_slot(uintptr_t address)
{
    if (LIKELY(page_map_is_home(align_down(address, MIN_ALIGNMENT))))
        return page_map_home_key(address);
    struct page_map_leaf *leaf = page_map_leaf(address);
    return leaf ? &leaf->keys[page_map_slot(address)] : NULL;
}

static inline page_key page_map_key(uintptr_t address)
{
    _Atomic page_key *slot = page_map_key_slot(address);
    return LIKELY(slot) ? atomic_load_explicit(slot, memory_order_relaxed) : 0;
}

/* For fast paths: may also give 0 for a page, and does for a misaligned address. */
static inline page_key page_map_quick_key(uintptr_t address)
{
    if (LIKELY(page_map_is_home(address)))
        return atomic_load_explicit(page_map_home_key(address), memory_order_relaxed);
    if (UNLIKELY(!page_map_is_in_first_leaf(address)))
        return 0;
    return atomic_load_explicit(&page_map_first_leaf(address)->keys[page_map_slot(address)],
                                memory_order_relaxed);
}

/* For an address in a range that page_map_cover has covered. */
static inline struct span *page_map_known_span(uintptr_t address)
{
    return atomic_load_explicit(&page_map_leaf(address)->spans[page_map_slot(address)],
                                memory_order_relaxed);
}

static inline struct span *page_map_find(uintptr_t address)
{
    return page_map_leaf(address) ? page_map_known_span(address) : NULL;
}

static inline void page_map_set(uintptr_t start, size_t units, struct span *span, page_key key)
{
    for (uintptr_t address = start; units--; address += UNIT_BYTES) {
        atomic_store_explicit(&page_map_leaf(address)->spans[page_map_slot(address)], span,
                              memory_order_relaxed);
        atomic_store_explicit(page_map_key_slot(address), key, memory_order_relaxed);
    }
}

/* These need the page heap's lock. After page_map_prepare has succeeded, covering one address
 * cannot fail. */
bool page_map_prepare(void);
bool page_map_cover(uintptr_t start, size_t bytes);
/* Call once, with the end of the first region, before anything there is covered. */
void page_map_set_home(uintptr_t end);
