#include "sampler/stack/path_cache.h"

#include "base/numbers.h"
#include "base/own_memory.h"

#include <string.h>

/* The first size has room for the deepest path. */
#define FIRST_STORE_BYTES (64 * KIB)
#define MAX_STORE_BYTES MIB
enum { GROWTH_FACTOR = 4 };

static void empty(struct path_cache *cache)
{
    cache->used_bytes = 0;
    memset(cache->buckets, 0, sizeof cache->buckets);
}

bool path_cache_is_current(struct path_cache *cache, const struct path *path,
                           const struct slot *last)
{
    const struct frame *const *frames = (const struct frame *const *)(last + 1);
    for (size_t i = 0; i < path->unloadable_count; i++) {
        if (!frames_is_current(frames[i])) {
            empty(cache);
            return false;
        }
    }
    return true;
}

static size_t path_bytes(size_t slot_count, size_t unloadable_count)
{
    return sizeof(struct path) + (slot_count + 1) * sizeof(struct slot) +
           unloadable_count * sizeof(uintptr_t);
}

/* Moves the key to where the known paths give out, and takes the slots that they have checked by
 * then off `unchecked`. False if the stack is known after all. */
static bool follow(struct path_cache *cache, struct path_key *key, const struct slot *slots,
                   size_t *unchecked)
{
    for (const struct path *path; (path = path_cache_lookup(cache, *key));) {
        const struct slot *different = path_first_difference(path->slots);
        if (different->address == &cache->never_matches)
            return false;
        for (const struct slot *slot = path->slots; slot <= different && *unchecked; slot++)
            *unchecked -= slot->address == slots[*unchecked - 1].address;
        *key = (struct path_key){(uintptr_t)different, *different->address};
    }
    return true;
}

/* Returns an empty cache, or NULL when out of memory. */
static struct path_cache *start_afresh(struct path_cache *full)
{
    size_t bytes = full ? full->store_bytes * GROWTH_FACTOR : FIRST_STORE_BYTES;
    struct path_cache *larger =
        bytes <= MAX_STORE_BYTES ? own_memory_map(sizeof *larger + bytes) : NULL;
    if (larger) {
        larger->store_bytes = bytes;
        own_memory_unmap(full);
        return larger;
    }
    if (full)
        empty(full);
    return full;
}

void path_cache_add(struct path_cache **owner, struct path_key key, const struct path_proof *proof,
                    stack_id stack)
{
    size_t count = proof->slot_count;
    struct path_cache *cache = *owner;
    if (!cache ||
        cache->used_bytes + path_bytes(count, proof->unloadable_count) > cache->store_bytes)
        cache = *owner = start_afresh(cache);
    if (!cache || !follow(cache, &key, proof->slots, &count))
        return;
    struct path *path = (struct path *)(cache->store + cache->used_bytes);
    uint32_t *bucket = path_cache_bucket(cache, key);
    *path = (struct path){key, path_cache_first(cache, *bucket), stack,
                          (uint32_t)proof->unloadable_count};
    for (size_t i = 0; i < count; i++)
        path->slots[i] = proof->slots[count - 1 - i];
    path->slots[count] = (struct slot){&cache->never_matches, !cache->never_matches};
    memcpy(path->slots + count + 1, proof->unloadable, proof->unloadable_count * sizeof(uintptr_t));
    *bucket = (uint32_t)((char *)path - (char *)cache);
    cache->used_bytes += path_bytes(count, proof->unloadable_count);
}
