/* Recognises a whole stack that was seen before, without walking it. For one thread at a time.
 *
 * A path lists the stack slots that a walk read, with the words that they held. The first path is
 * found by the call site. Where a slot holds another word, the next path is found by that slot and
 * word, and lists only what is still unchecked. So a hit reads each slot once.
 *
 * It pays where every allocation is recorded: the last stack alone shares too little with the next,
 * so without it sqlite3, perl and compilers walk most of each stack and run clearly slower. */
#pragma once

#include "base/compiler.h"
#include "sampler/stack/frames.h"
#include "sampler/stack/table.h"

struct slot {
    const uintptr_t *address;
    uintptr_t word;
};

struct path_key {
    uintptr_t place; /* the call site's stack pointer, or the slot of an earlier path */
    uintptr_t word;  /* the call site's return address, or what that slot holds instead */
};

struct path {
    struct path_key key;
    const struct path *next; /* in its bucket */
    stack_id stack;
    uint32_t unloadable_count; /* frames that must be current; they follow the last slot */
    struct slot slots[];       /* innermost first; the last reads `never_matches` */
};

enum { PATH_BUCKET_BITS = 12 };

/* Whenever it is full, it starts afresh: larger, up to a bound. */
struct path_cache {
    uintptr_t never_matches;
    size_t used_bytes, store_bytes;
    uint32_t buckets[1 << PATH_BUCKET_BITS]; /* offsets of paths from the cache's start, or 0 */
    _Alignas(struct path) char store[];
};

static inline uint32_t *path_cache_bucket(struct path_cache *cache, struct path_key key)
{
    static const uint32_t scatter = 0x9e3779b1;
    enum { PLACE_SHIFT = 8, HASH_BITS = 32 };
    uint32_t hash = (uint32_t)((key.place << PLACE_SHIFT) + key.word) * scatter;
    return &cache->buckets[hash >> (HASH_BITS - PATH_BUCKET_BITS)];
}

static inline const struct path *path_cache_first(const struct path_cache *cache, uint32_t bucket)
{
    return bucket ? (const struct path *)((const char *)cache + bucket) : NULL;
}

ALWAYS_INLINE const struct path *path_cache_lookup(struct path_cache *cache, struct path_key key)
{
    const struct path *path = path_cache_first(cache, *path_cache_bucket(cache, key));
    while (path && UNLIKELY(path->key.place != key.place || path->key.word != key.word))
        path = path->next;
    return path;
}

/* Goes from the inside outwards and stops at a difference, so it reads only what a walk would. */
ALWAYS_INLINE const struct slot *path_first_difference(const struct slot *slot)
{
    enum { SLOTS_PER_TURN = 8 };
    for (;; slot += SLOTS_PER_TURN) {
#pragma GCC unroll 8
        for (size_t i = 0; i < SLOTS_PER_TURN; i++) {
            if (*slot[i].address != slot[i].word)
                return slot + i;
        }
    }
}

/* Empties the cache if a library on the path has been unloaded. */
bool path_cache_is_current(struct path_cache *cache, const struct path *path,
                           const struct slot *last);

/* Returns STACK_UNSAMPLED_ID for a stack that is not known. */
ALWAYS_INLINE stack_id path_cache_find(struct path_cache *cache, struct path_key key)
{
    for (const struct path *path; (path = path_cache_lookup(cache, key));) {
        const struct slot *slot = path_first_difference(path->slots);
        if (slot->address == &cache->never_matches) {
            if (UNLIKELY(path->unloadable_count) && !path_cache_is_current(cache, path, slot))
                break;
            return path->stack;
        }
        key = (struct path_key){(uintptr_t)slot, *slot->address};
    }
    return STACK_UNSAMPLED_ID;
}

enum { PATH_MAX_UNLOADABLE_FRAMES = 8 };

/* What identifies the stack that is there now. */
struct path_proof {
    const struct slot *slots; /* outermost first */
    size_t slot_count;
    const struct frame *unloadable[PATH_MAX_UNLOADABLE_FRAMES];
    size_t unloadable_count;
};

/* Makes the cache if it is NULL, and may replace it. */
void path_cache_add(struct path_cache **owner, struct path_key key, const struct path_proof *proof,
                    stack_id stack);
