/* The CPU sampler's signal, while that is one that the program could see: SIGPROF, or
 * CPUPROFILE_TIMER_SIGNAL. Nothing about it is simulated. Just before the program does anything
 * that it could notice it by, the sampler moves to the reserved signal for good.
 * Safe from any thread and in signal handlers. */
#pragma once

#include "base/compiler.h"
#include "base/os/signals.h"

#include <stdatomic.h>

/* The signal's bit, or 0 while the sampler uses none that the program could see. */
extern HIDDEN _Atomic(uint64_t) timer_signal_bit;

/* Whether this process has ever had the itimer, whose effect on a clock outlasts it. */
extern HIDDEN atomic_bool timer_signal_was_sigprof;

/* False if the program or another claim uses the signal. */
bool timer_signal_take(int number);
void timer_signal_give_up(void);

static inline void timer_signal_give_up_among(uint64_t bits)
{
    if (UNLIKELY(bits & atomic_load_explicit(&timer_signal_bit, memory_order_relaxed)))
        timer_signal_give_up();
}

static inline void timer_signal_give_up_if(int number)
{
    if (os_signal_is_valid(number))
        timer_signal_give_up_among(os_signal_bit(number));
}

/* In the child of a fork, once the sampler has been forgotten. */
void timer_signal_after_fork_in_child(void);
