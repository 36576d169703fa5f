/* The allocator's locks. They nest in this order: gates, registry, arenas, page heap, records.
 *
 * A thread that has frozen the allocator holds them all, and passes through. */
#pragma once

#include "base/compiler.h"
#include "base/lock.h"
#include "base/os/tasks.h"

#include <stdint.h>

struct locks_state {
    uint16_t held;
    uint16_t freezes;
};

extern HIDDEN __thread struct locks_state locks_state;

/* An atomic instruction waits for all of the program's earlier stores, so a process that has never
 * had threads uses none. */
static inline bool locks_try_one(struct lock *lock)
{
    if (!tasks_never_had_threads())
        return lock_try(lock);
    if (lock_is_held(lock))
        return false;
    atomic_store_explicit(&lock->state, LOCK_HELD, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);
    return true;
}

/* The fences keep the count true for a signal handler on this thread. */
static inline void locks_acquire(struct lock *lock)
{
    locks_state.held++;
    atomic_signal_fence(memory_order_seq_cst);
    if (LIKELY(!locks_state.freezes) && UNLIKELY(!locks_try_one(lock)))
        lock_wait(lock);
}

static inline bool locks_try(struct lock *lock)
{
    locks_state.held++;
    atomic_signal_fence(memory_order_seq_cst);
    if (locks_state.freezes || LIKELY(locks_try_one(lock)))
        return true;
    locks_state.held--;
    return false;
}

static inline void locks_release(struct lock *lock)
{
    atomic_signal_fence(memory_order_seq_cst);
    if (LIKELY(!locks_state.freezes)) {
        if (tasks_never_had_threads())
            atomic_store_explicit(&lock->state, LOCK_FREE, memory_order_relaxed);
        else
            lock_release(lock);
    }
    atomic_signal_fence(memory_order_seq_cst);
    locks_state.held--;
}

/* For statistics, which read what locks guard and accept a stale value. */
#define READS_UNLOCKED __attribute__((no_sanitize("thread")))
