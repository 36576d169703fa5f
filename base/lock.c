#include "base/lock.h"

#include "base/os/wait.h"

/* About as long as a sleep and a wake-up would take. */
enum { SPINS = 400 };

#define STALL_NS (100 * NS_PER_MS)

_Thread_local void (*lock_on_stall)(void);

static bool acquire_before_stall(struct lock *lock)
{
    int64_t end_ns = os_clock_ns(CLOCK_MONOTONIC) + STALL_NS;
    for (int64_t left_ns = STALL_NS; left_ns > 0; left_ns = end_ns - os_clock_ns(CLOCK_MONOTONIC)) {
        if (lock_acquire_within(lock, left_ns))
            return true;
    }
    return false;
}

void lock_wait(struct lock *lock)
{
    for (int spin = 0; spin < SPINS; spin++) {
        arch_pause();
        if (atomic_load_explicit(&lock->state, memory_order_relaxed) == LOCK_FREE && lock_try(lock))
            return;
    }
    if (lock_on_stall) {
        if (acquire_before_stall(lock))
            return;
        lock_on_stall();
    }
    /* Pairs with lock_release. */
    while (atomic_exchange_explicit(&lock->state, LOCK_WAITED_FOR, memory_order_acquire))
        os_wait_while(&lock->state, LOCK_WAITED_FOR);
}

bool lock_acquire_within(struct lock *lock, int64_t limit_ns)
{
    /* Both pair with lock_release. */
    if (!atomic_exchange_explicit(&lock->state, LOCK_WAITED_FOR, memory_order_acquire))
        return true;
    os_wait_while_for(&lock->state, LOCK_WAITED_FOR, limit_ns);
    return !atomic_exchange_explicit(&lock->state, LOCK_WAITED_FOR, memory_order_acquire);
}

void lock_wake(struct lock *lock)
{
    os_wake_one(&lock->state);
}
