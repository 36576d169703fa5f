/* Recognises a call site that a thread has allocated from before, without walking its stack.
 * Only the cache's own thread may use it.
 *
 * A hash of the return address and the stack pointer is the key of an entry. It lists the stack
 * slots that a walk from there read, with the words that they held, so a hit proves every frame of
 * the site. Where a slot holds another word, that word and the key make the next key to try.
 *
 * A recursive program meets each site at many depths. So once the cache is large, the first key
 * leaves the stack pointer out, at the price of a few more tries. That is done only on the
 * thread's own stack: near a fiber's top, false unwind tables could lead the reads off its end. */
#pragma once

#include "base/compiler.h"
#include "base/hash.h"
#include "malloc/observer.h"

/* Enough for most sites of optimised code. */
enum { SITE_INNER_SLOTS = 3 };
/* As an entry's fp_offset: it has no site, and the stack pointer makes the next key. */
#define SITE_ASKS_FOR_SP UINT32_MAX

/* One cache line. It may be in either of a pair of places. */
struct site_entry {
    uint64_t key; /* 0 in an empty entry */
    uint32_t outer_count : 7;
    uint32_t has_relative_slots : 1;
    site_id site : SITE_ID_BITS;
    uint32_t fp_offset; /* from the stack pointer, plus 1; 0 if the site does not depend on it */
    struct {
        uintptr_t offset; /* from the stack pointer */
        uintptr_t word;   /* never relative */
    } inner[SITE_INNER_SLOTS];
};

/* The other slots of an entry stand apart, in pages that most programs hardly touch. */
struct site_outer_slots {
    site_slot slots[SITE_MAX_SLOTS - SITE_INNER_SLOTS];
};

/* Starts as all zero, and grows with its misses. */
struct site_cache {
    struct site_entry *entries;                 /* followed by as many site_outer_slots */
    size_t mask_bytes;                          /* of an entry's offset */
    uintptr_t own_stack_start, own_stack_bytes; /* empty until the cache is large */
    uint32_t misses;                            /* since it last grew */
    uint32_t unloads;                           /* what site_cache_refresh last saw */
};

ALWAYS_INLINE size_t site_cache_bytes(const struct site_cache *cache)
{
    return cache->mask_bytes + sizeof(struct site_entry);
}

ALWAYS_INLINE struct site_entry *site_cache_first_place(const struct site_cache *cache,
                                                        uint64_t key)
{
    enum { GOOD_BITS_SHIFT = 40 };
    return (void *)((char *)cache->entries + (key >> GOOD_BITS_SHIFT & cache->mask_bytes));
}

ALWAYS_INLINE struct site_entry *site_cache_other_place(const struct site_entry *entry)
{
    return (struct site_entry *)((uintptr_t)entry ^ sizeof *entry);
}

ALWAYS_INLINE struct site_outer_slots *site_cache_outer(const struct site_cache *cache,
                                                        const struct site_entry *entry)
{
    return (struct site_outer_slots *)((char *)cache->entries + site_cache_bytes(cache)) +
           (entry - cache->entries);
}

ALWAYS_INLINE bool site_slots_hold(const site_slot *slot, size_t count, uintptr_t sp,
                                   bool may_be_relative, uintptr_t *word)
{
    for (const site_slot *end = slot + count; slot != end; slot++) {
        *word = may_be_relative ? site_slot_read(*slot, sp)
                                : ((const uintptr_t *)sp)[*slot >> SITE_SLOT_SHIFT];
        if (UNLIKELY(!site_slot_holds(*slot, *word)))
            return false;
    }
    return true;
}

/* Compares from the inside outwards and up to the first difference, so it reads only what a walk
 * would. Gives the word that differs. */
ALWAYS_INLINE bool site_cache_holds(const struct site_cache *cache, const struct site_entry *entry,
                                    struct call_site call, uintptr_t *word)
{
    if (UNLIKELY(entry->fp_offset) && (*word = call.fp - call.sp) != entry->fp_offset - 1)
        return false;
#pragma GCC unroll 3
    for (size_t i = 0; i < SITE_INNER_SLOTS; i++) {
        *word = *(const uintptr_t *)(call.sp + entry->inner[i].offset);
        if (UNLIKELY(*word != entry->inner[i].word))
            return false;
    }
    if (LIKELY(!entry->outer_count))
        return true;
    const site_slot *slots = site_cache_outer(cache, entry)->slots;
    return entry->has_relative_slots
               ? site_slots_hold(slots, entry->outer_count, call.sp, true, word)
               : site_slots_hold(slots, entry->outer_count, call.sp, false, word);
}

struct site_key {
    uint64_t hash;
    bool has_sp;
};

ALWAYS_INLINE uint64_t site_key_after(uint64_t hash, uintptr_t word)
{
    return (hash + word) * HASH_GOLDEN_STEP;
}

/* Returns the call's entry, or NULL and the key that it should get. */
ALWAYS_INLINE const struct site_entry *
site_cache_search(const struct site_cache *cache, struct call_site call, struct site_key *key)
{
    key->has_sp = call.sp - cache->own_stack_start >= cache->own_stack_bytes;
    key->hash = key->has_sp ? site_key_after(0, call.sp) : 0;
    for (uintptr_t word = call.pc;;) {
        key->hash = site_key_after(key->hash, word);
        const struct site_entry *entry = site_cache_first_place(cache, key->hash);
        if (UNLIKELY(entry->key != key->hash) &&
            (entry = site_cache_other_place(entry))->key != key->hash)
            return NULL;
        if (UNLIKELY(entry->fp_offset) && entry->fp_offset == SITE_ASKS_FOR_SP) {
            word = call.sp;
            key->has_sp = true;
        } else if (LIKELY(site_cache_holds(cache, entry, call, &word))) {
            return entry;
        }
    }
}

/* Asks the finder on a miss. The cache may be NULL. No signal handler may use it meanwhile. */
site_id site_cache_find(struct site_cache *cache, site_finder *finder,
                        const struct call_site *call);

/* Makes the cache ready for site_cache_search, and empties it if `unloads` has changed. False when
 * out of memory. */
bool site_cache_refresh(struct site_cache *cache, uint32_t unloads);
