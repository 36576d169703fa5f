/* Detects threads whose work is in step with the kernel's tick. Timers on CPU time fire only at
 * ticks, so they catch such a thread at the same few places, or never. Safe anywhere. */
#pragma once

#include "base/os/threads.h"

#include <stdbool.h>
#include <stdint.h>

enum { TICK_BIAS_WINDOW = 32 };

/* When a thread's latest samples came. Starts as all zero. */
struct tick_window {
    int64_t start_ns;                  /* on the wall clock */
    int64_t start_cpu_ns;              /* the thread's clock then */
    struct os_switches start_switches; /* how often it had left the CPU by then */
    uint32_t count;                    /* of samples since */
    uint32_t ticks[TICK_BIAS_WINDOW];  /* since the start */
};

/* For a full window: whether its samples fall on a few places of one short cycle, in each turn of
 * which the thread has waited. The arguments cover the window. */
bool tick_bias_in_cycle(const struct tick_window *window, int64_t cpu_ticks, int64_t waits);

/* Whether far more or fewer ticks found a thread running than chance explains, given its CPU time
 * in ticks. */
bool tick_bias_in_count(int64_t found_ticks, int64_t cpu_ticks);

/* With less CPU time, the count proves nothing. */
enum { TICK_BIAS_MIN_CPU_TICKS = 25 };
