/* Recognises a call site that a thread has allocated from before, without walking its stack.
 * Only the cache's own thread may use it.
 *
 * The return address and the stack pointer pick an entry. It lists the stack slots that a walk from
 * there read, with the words that they held, so a hit proves every frame of the site. Where a slot
 * holds another word, that word picks the next entry to try. */
#pragma once

#include "base/compiler.h"
#include "malloc/observer.h"

struct site_entry {
    uintptr_t pc, sp; /* pc is 0 in an empty entry */
    uintptr_t fp;     /* 0 if the site does not depend on it */
    site_id site;
    uint32_t slot_count;
    site_slot slots[SITE_MAX_SLOTS];
};

/* Starts as all zero, and grows with its misses. */
struct site_cache {
    struct site_entry *entries;
    size_t mask_bytes; /* of an entry's offset */
    uint32_t misses;   /* since it last grew */
    uint32_t unloads;  /* what site_cache_refresh last saw */
};

enum { SITE_CACHE_PROBES = 4 };

ALWAYS_INLINE struct site_entry *site_cache_probe(const struct site_cache *cache, uint64_t *hash)
{
    enum { SCATTER = 0x61c88647, GOOD_BITS_SHIFT = 20 };
    *hash = *hash * SCATTER >> GOOD_BITS_SHIFT;
    return (struct site_entry *)((char *)cache->entries + (*hash & cache->mask_bytes));
}

/* Returns true and the call's entry, or false and the entry where it belongs. Slots are compared
 * from the inside outwards and up to the first difference, so this reads only what a walk would. */
ALWAYS_INLINE bool site_cache_search(const struct site_cache *cache, struct call_site call,
                                     struct site_entry **found)
{
    enum { SP_SHIFT = 6 };
    uint64_t hash = call.pc + (call.sp << SP_SHIFT);
    for (int probe = 0; probe < SITE_CACHE_PROBES; probe++) {
        const struct site_entry *entry = *found = site_cache_probe(cache, &hash);
        if (UNLIKELY(entry->pc != call.pc || entry->sp != call.sp)) {
            if (!entry->pc)
                return false;
            continue;
        }
        if (entry->fp && UNLIKELY(entry->fp != call.fp)) {
            hash += call.fp;
            continue;
        }
        const site_slot *slot = entry->slots, *end = slot + entry->slot_count;
        while (slot != end && LIKELY(site_slot_holds(*slot, call.sp)))
            slot++;
        if (slot == end)
            return true;
        hash += site_slot_read(*slot, call.sp);
    }
    return false;
}

/* Asks the finder on a miss. The cache may be NULL. */
site_id site_cache_find(struct site_cache *cache, site_finder *finder,
                        const struct call_site *call);

/* Makes the cache ready for site_cache_search, and empties it if `unloads` has changed. False when
 * out of memory. */
bool site_cache_refresh(struct site_cache *cache, uint32_t unloads);
