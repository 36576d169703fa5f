/* A mutex that needs no set-up: zero is unlocked. It spins briefly, then sleeps.
 * A signal handler may wait for one only if the thread that it interrupted cannot hold it. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum lock_state { LOCK_FREE, LOCK_HELD, LOCK_WAITED_FOR };

struct lock {
    atomic_int state;
};

/* If set, the thread calls it whenever it has waited long for a lock, and then waits on. */
extern _Thread_local void (*lock_on_stall)(void);

void lock_wait(struct lock *lock);
void lock_wake(struct lock *lock);

/* False if the lock was still held after about this long, or sooner. */
bool lock_acquire_within(struct lock *lock, int64_t limit_ns);

static inline bool lock_is_held(struct lock *lock)
{
    return atomic_load_explicit(&lock->state, memory_order_relaxed) != LOCK_FREE;
}

static inline bool lock_try(struct lock *lock)
{
    int expected = LOCK_FREE;
    /* Pairs with lock_release. */
    return atomic_compare_exchange_strong_explicit(&lock->state, &expected, LOCK_HELD,
                                                   memory_order_acquire, memory_order_relaxed);
}

static inline void lock_acquire(struct lock *lock)
{
    if (!lock_try(lock))
        lock_wait(lock);
}

static inline void lock_release(struct lock *lock)
{
    /* Pairs with lock_try and lock_wait. */
    if (atomic_exchange_explicit(&lock->state, LOCK_FREE, memory_order_release) != LOCK_HELD)
        lock_wake(lock);
}
