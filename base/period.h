/* Work that any one thread does once in a period. Safe anywhere. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* True for the one caller that finds the work due, and so moves it a period on. */
static inline bool period_take(_Atomic int64_t *next_ns, int64_t now_ns, int64_t period_ns)
{
    int64_t due_ns = atomic_load_explicit(next_ns, memory_order_relaxed);
    return now_ns >= due_ns &&
           atomic_compare_exchange_strong_explicit(next_ns, &due_ns, now_ns + period_ns,
                                                   memory_order_relaxed, memory_order_relaxed);
}
