#include "malloc/site_cache.h"

#include "base/numbers.h"
#include "base/os/memory.h"
#include "base/own_memory.h"

#include <errno.h>
#include <string.h>

/* Of the entries alone. */
#define FIRST_BYTES (2 * KIB)
#define MOST_BYTES MIB
/* What all threads together may add to their first sizes. */
#define ALL_GROWTH_BYTES (8 * MIB)
enum { GROWTH_FACTOR = 2 };

_Static_assert(!(sizeof(struct site_entry) & (sizeof(struct site_entry) - 1)), "a mask finds one");

static atomic_size_t grown_bytes;

static size_t capacity_of(const struct site_cache *cache)
{
    return cache->entries ? site_cache_bytes(cache) / sizeof(struct site_entry) : 0;
}

/* If both places are taken, either may go: two of three sites that take turns then stay. */
static struct site_entry *place_for(const struct site_cache *cache, uint64_t key)
{
    struct site_entry *first = site_cache_first_place(cache, key);
    struct site_entry *other = site_cache_other_place(first);
    return first->key && (!other->key || cache->misses % 2) ? other : first;
}

static void store(struct site_cache *cache, const struct site_entry *entry, const site_slot *outer)
{
    struct site_entry *place = place_for(cache, entry->key);
    *place = *entry;
    if (entry->outer_count)
        memcpy(site_cache_outer(cache, place), outer, entry->outer_count * sizeof *outer);
}

static bool grow_to(struct site_cache *cache, size_t bytes)
{
    int saved_errno = errno;
    const struct site_cache old = *cache;
    size_t outer_bytes = bytes / sizeof *old.entries * sizeof(struct site_outer_slots);
    struct site_cache grown = {.entries = own_memory_map(bytes + outer_bytes),
                               .mask_bytes = bytes - sizeof *old.entries};
    if (grown.entries) {
        os_prefault((uintptr_t)grown.entries, bytes);
        for (size_t i = 0; i < capacity_of(&old); i++) {
            if (old.entries[i].key)
                store(&grown, &old.entries[i], site_cache_outer(&old, &old.entries[i])->slots);
        }
        cache->entries = grown.entries;
        cache->mask_bytes = grown.mask_bytes;
        own_memory_unmap(old.entries);
    }
    errno = saved_errno;
    return grown.entries;
}

bool site_cache_refresh(struct site_cache *cache, uint32_t unloads)
{
    for (size_t i = 0; cache->unloads != unloads && i < capacity_of(cache); i++)
        cache->entries[i].key = 0;
    cache->unloads = unloads;
    return cache->entries || grow_to(cache, FIRST_BYTES);
}

static void count_miss(struct site_cache *cache)
{
    size_t bytes = site_cache_bytes(cache), larger_bytes = bytes * GROWTH_FACTOR;
    if (++cache->misses < capacity_of(cache))
        return;
    cache->misses = 0;
    if (bytes < MOST_BYTES && grown_bytes < ALL_GROWTH_BYTES && grow_to(cache, larger_bytes))
        grown_bytes += larger_bytes - bytes;
}

static void add(struct site_cache *cache, uint64_t key, const struct call_site *call, site_id site,
                const struct site_proof *proof)
{
    static const uintptr_t always_zero;
    struct site_entry entry = {
        .key = key,
        .outer_count = size_max(proof->slot_count, SITE_INNER_SLOTS) - SITE_INNER_SLOTS,
        .site = site,
        .fp_offset = proof->needs_fp ? call->fp - call->sp + 1 : 0,
    };
    for (size_t i = 0; i < SITE_INNER_SLOTS; i++) {
        entry.inner[i].address =
            i < proof->slot_count ? site_slot_address(proof->slots[i], call->sp) : &always_zero;
        entry.inner[i].word = *entry.inner[i].address;
    }
    store(cache, &entry, proof->slots + SITE_INNER_SLOTS);
}

site_id site_cache_find(struct site_cache *cache, site_finder *finder, const struct call_site *call)
{
    uint64_t key = 0;
    const struct site_entry *entry =
        cache && cache->entries ? site_cache_search(cache, *call, &key) : NULL;
    if (entry)
        return entry->site;
    struct site_proof proof;
    site_id site = finder(call, &proof);
    if (key && proof.may_cache && !(proof.needs_fp && call->fp - call->sp >= UINT32_MAX)) {
        add(cache, key, call, site, &proof);
        count_miss(cache);
    }
    return site;
}
