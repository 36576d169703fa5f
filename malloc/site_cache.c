#include "malloc/site_cache.h"

#include "base/numbers.h"
#include "base/own_memory.h"

#include <errno.h>
#include <string.h>

#define FIRST_BYTES (4 * KIB)
#define MOST_BYTES (512 * KIB)
/* What all threads together may add to their first sizes. */
#define ALL_GROWTH_BYTES (8 * MIB)
enum { GROWTH_FACTOR = 2, MISSES_PER_ENTRY_TO_GROW = 2 };

_Static_assert(!(sizeof(struct site_entry) & (sizeof(struct site_entry) - 1)),
               "offsets are masked");

static atomic_size_t grown_bytes;

static size_t cache_bytes(const struct site_cache *cache)
{
    return cache->mask_bytes + sizeof(struct site_entry);
}

static bool start_afresh(struct site_cache *cache, size_t bytes)
{
    int saved_errno = errno;
    struct site_entry *old = cache->entries, *entries = own_memory_map(bytes);
    if (entries) {
        cache->entries = entries;
        /* A signal handler that allocates must not pair the old entries with the new mask. */
        atomic_signal_fence(memory_order_seq_cst);
        cache->mask_bytes = bytes - sizeof *entries;
        own_memory_unmap(old);
    }
    errno = saved_errno;
    return entries;
}

bool site_cache_refresh(struct site_cache *cache, uint32_t unloads)
{
    if (cache->entries && cache->unloads != unloads)
        memset(cache->entries, 0, cache_bytes(cache));
    cache->unloads = unloads;
    return cache->entries || start_afresh(cache, FIRST_BYTES);
}

static void count_miss(struct site_cache *cache)
{
    size_t bytes = cache_bytes(cache), larger_bytes = bytes * GROWTH_FACTOR;
    if (++cache->misses < bytes / sizeof(struct site_entry) * MISSES_PER_ENTRY_TO_GROW)
        return;
    cache->misses = 0;
    if (bytes < MOST_BYTES && grown_bytes < ALL_GROWTH_BYTES && start_afresh(cache, larger_bytes))
        grown_bytes += larger_bytes - bytes;
}

static void fill(struct site_entry *entry, const struct call_site *call, site_id site,
                 const struct site_proof *proof)
{
    entry->pc = 0;
    atomic_signal_fence(memory_order_seq_cst);
    entry->sp = call->sp;
    entry->fp = proof->needs_fp ? call->fp : 0;
    entry->site = site;
    entry->slot_count = proof->slot_count;
    memcpy(entry->slots, proof->slots, proof->slot_count * sizeof *entry->slots);
    atomic_signal_fence(memory_order_seq_cst);
    entry->pc = call->pc;
}

site_id site_cache_find(struct site_cache *cache, site_finder *finder, const struct call_site *call)
{
    struct site_entry *entry = NULL;
    if (cache && cache->entries && site_cache_search(cache, *call, &entry))
        return entry->site;
    struct site_proof proof;
    site_id site = finder(call, &proof);
    if (entry && proof.may_cache) {
        fill(entry, call, site, &proof);
        count_miss(cache);
    }
    return site;
}
