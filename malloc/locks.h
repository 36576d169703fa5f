/* The allocator's locks. They nest in this order: gates, registry, arenas, page heap, records.
 *
 * A thread that has frozen the allocator holds them all, and passes through. */
#pragma once

#include "base/compiler.h"
#include "base/lock.h"

#include <stdint.h>

struct locks_state {
    uint16_t held;
    uint16_t freezes;
};

extern HIDDEN __thread struct locks_state locks_state;

/* The fences keep the count true for a signal handler on this thread. */
static inline void locks_acquire(struct lock *lock)
{
    locks_state.held++;
    atomic_signal_fence(memory_order_seq_cst);
    if (LIKELY(!locks_state.freezes))
        lock_acquire(lock);
}

static inline bool locks_try(struct lock *lock)
{
    locks_state.held++;
    atomic_signal_fence(memory_order_seq_cst);
    if (locks_state.freezes || LIKELY(lock_try(lock)))
        return true;
    locks_state.held--;
    return false;
}

static inline void locks_release(struct lock *lock)
{
    if (LIKELY(!locks_state.freezes))
        lock_release(lock);
    atomic_signal_fence(memory_order_seq_cst);
    locks_state.held--;
}

/* For statistics, which read what locks guard and accept a stale value. */
#define READS_UNLOCKED __attribute__((no_sanitize("thread")))
