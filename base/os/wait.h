/* Sleeps of hprof's own. They keep errno, are no cancellation points, and are safe in signal
 * handlers. Any of them may end early. */
#pragma once

#include "base/numbers.h"
#include "base/os/os.h"

#include <linux/futex.h>
#include <stdatomic.h>

static inline struct timespec os_time_of(int64_t time_ns)
{
    return (struct timespec){time_ns / NS_PER_SECOND, time_ns % NS_PER_SECOND};
}

static inline void os_sleep_ns(int64_t time_ns)
{
    struct timespec time = os_time_of(time_ns);
    OS_CALL(SYS_nanosleep, &time, NULL);
}

/* Sleeps if the word has this value, until os_wake_one. */
static inline void os_wait_while(atomic_int *word, int value)
{
    OS_CALL(SYS_futex, word, FUTEX_WAIT_PRIVATE, value, NULL);
}

static inline void os_wait_while_for(atomic_int *word, int value, int64_t limit_ns)
{
    struct timespec limit = os_time_of(limit_ns);
    OS_CALL(SYS_futex, word, FUTEX_WAIT_PRIVATE, value, &limit);
}

static inline void os_wake_one(atomic_int *word)
{
    OS_CALL(SYS_futex, word, FUTEX_WAKE_PRIVATE, 1);
}
