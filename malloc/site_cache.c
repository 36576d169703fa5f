#include "malloc/site_cache.h"

#include "base/numbers.h"
#include "base/os/memory.h"
#include "base/own_memory.h"

#include <errno.h>
#include <string.h>

/* Of the entries alone. */
#define FIRST_BYTES (2 * KIB)
#define MOST_BYTES MIB
#define LARGE_BYTES (64 * KIB)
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

/* Inner slots are compared as they are, which for a relative one holds only at one stack pointer.
 */
static size_t inner_count_of(const struct site_proof *proof, bool has_sp)
{
    size_t count = 0;
    while (count < size_min(proof->slot_count, SITE_INNER_SLOTS) &&
           (has_sp || !(proof->slots[count] & SITE_SLOT_IS_RELATIVE)))
        count++;
    return count;
}

static bool suits_any_sp(const struct site_proof *proof)
{
    size_t inner_count = inner_count_of(proof, false);
    return proof->is_whole && inner_count &&
           proof->slot_count - inner_count <= SITE_MAX_SLOTS - SITE_INNER_SLOTS;
}

static void add(struct site_cache *cache, struct site_key key, const struct call_site *call,
                site_id site, struct site_proof *proof)
{
    static const uintptr_t always_zero;
    if (!key.has_sp && !suits_any_sp(proof)) {
        store(cache, &(struct site_entry){.key = key.hash, .fp_offset = SITE_ASKS_FOR_SP}, NULL);
        key = (struct site_key){site_key_after(key.hash, call->sp), true};
    }
    size_t inner_count = inner_count_of(proof, key.has_sp);
    struct site_entry entry = {
        .key = key.hash,
        .outer_count = proof->slot_count - inner_count,
        .site = site,
        .fp_offset = proof->needs_fp ? call->fp - call->sp + 1 : 0,
    };
    for (size_t i = 0; i < SITE_INNER_SLOTS; i++) {
        entry.inner[i].offset = inner_count
                                    ? site_slot_offset_bytes(proof->slots[i < inner_count ? i : 0])
                                    : (uintptr_t)&always_zero - call->sp;
        entry.inner[i].word = *(const uintptr_t *)(call->sp + entry.inner[i].offset);
    }
    site_slot *outer = proof->slots + inner_count;
    for (size_t i = 0; i < entry.outer_count; i++) {
        size_t offset = site_slot_offset_bytes(outer[i]);
        if (key.has_sp) /* which makes them quicker to compare */
            outer[i] =
                site_slot_make(offset / sizeof(uintptr_t), *(uintptr_t *)(call->sp + offset));
        entry.has_relative_slots |= (outer[i] & SITE_SLOT_IS_RELATIVE) != 0;
    }
    store(cache, &entry, outer);
}

site_id site_cache_find(struct site_cache *cache, site_finder *finder, const struct call_site *call)
{
    struct site_key key = {0};
    const struct site_entry *entry =
        cache && cache->entries ? site_cache_search(cache, *call, &key) : NULL;
    if (entry)
        return entry->site;
    struct site_proof proof;
    site_id site = finder(call, &proof);
    if (!key.hash || !proof.may_cache ||
        (proof.needs_fp && call->fp - call->sp >= SITE_ASKS_FOR_SP - 1))
        return site;
    add(cache, key, call, site, &proof);
    count_miss(cache);
    if (site_cache_bytes(cache) >= LARGE_BYTES) {
        cache->own_stack_start = proof.own_stack_start;
        cache->own_stack_bytes = proof.own_stack_bytes;
    }
    return site;
}
