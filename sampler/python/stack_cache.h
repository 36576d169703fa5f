/* Finds a stack by a hash of all that decides it. Equal hashes are taken for equal stacks.
 * Lock-free: safe from any thread, in signal handlers and across fork. */
#pragma once

#include "base/compiler.h"
#include "sampler/stack/stack_id.h"

#include <stdatomic.h>
#include <stddef.h>

enum { PYTHON_CACHE_SETS = 8192, PYTHON_CACHE_WAYS = 4 };

/* A word holds a stack id, and above it the same bits of the hash. Starts as all zero. */
struct python_stack_cache {
    _Atomic uint64_t sets[PYTHON_CACHE_SETS][PYTHON_CACHE_WAYS];
};

/* STACK_UNSAMPLED_ID if it is not there. */
ALWAYS_INLINE stack_id python_cache_find(struct python_stack_cache *cache, uint64_t hash)
{
    _Atomic uint64_t *set = cache->sets[hash % PYTHON_CACHE_SETS];
#pragma GCC unroll 4
    for (size_t way = 0; way < PYTHON_CACHE_WAYS; way++) {
        /* Pairs with python_cache_add. */
        uint64_t word = atomic_load_explicit(&set[way], memory_order_acquire);
        if (LIKELY((word ^ hash) >> STACK_ID_BITS == 0))
            return word % STACK_ID_LIMIT;
    }
    return STACK_UNSAMPLED_ID;
}

/* Pushes the set's oldest word out. Racing threads may lose one more. */
static inline void python_cache_add(struct python_stack_cache *cache, uint64_t hash, stack_id stack)
{
    _Atomic uint64_t *set = cache->sets[hash % PYTHON_CACHE_SETS];
    uint64_t word = hash - hash % STACK_ID_LIMIT + stack;
    for (size_t way = 0; way < PYTHON_CACHE_WAYS; way++) {
        /* Both pair with python_cache_find and with each other. */
        uint64_t older = atomic_load_explicit(&set[way], memory_order_acquire);
        atomic_store_explicit(&set[way], word, memory_order_release);
        word = older;
    }
}
