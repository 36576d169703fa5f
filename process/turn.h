/* The lock that guards jobs.h, schedule.h and the series. It is held only on a side stack, where no
 * signal arrives, and its holder never waits for the allocator. Any thread, and signal handlers. */
#pragma once

#include "base/compiler.h"
#include "base/lock.h"

extern HIDDEN struct lock turn_lock;

/* Calls the function on a side stack with the lock held, once every sliced job has ended. */
void turn_run(void (*function)(void *context), void *context);

static inline void turn_after_fork_in_child(void)
{
    turn_lock = (struct lock){0};
}
