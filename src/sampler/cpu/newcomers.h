/* Threads that have a timer but no record yet. Most short threads end before their first sample,
 * and for them the sampler's lock, with the signals blocked around it, would cost as much as the
 * timer. A newcomer is one word, which whoever clears it owns, timer and all.
 * Lock-free: safe from any thread and in signal handlers. */
#pragma once

#include "sampler/cpu/tally.h"

struct cpu_newcomer {
    int id;
    int timer;
    unsigned family;
};

/* For the calling thread, which has only just started. False if it needs a record instead. */
bool cpu_newcomers_join(unsigned family);
/* As the calling thread ends: puts its time by. False if it has a record, or needs one. */
bool cpu_newcomers_leave(void);

/* The sampler calls the rest under its lock. */

/* Threads may join from now on, with timers on the ticks; or not, if the period is 0. One that is
 * joining meanwhile either notices the change, or is there for the next cpu_newcomers_take_all. */
void cpu_newcomers_set_period(int64_t period_ns);

typedef void cpu_newcomer_taker(struct cpu_newcomer newcomer, void *context);

void cpu_newcomers_take(int id, cpu_newcomer_taker *take, void *context);
void cpu_newcomers_take_all(cpu_newcomer_taker *take, void *context);

/* Moves the time of those that have left into their families' pools. */
void cpu_newcomers_hand_in_time(struct cpu_tally *tally);
/* For a new profile: a thread may have left just after the last one took the time. */
void cpu_newcomers_drop_time(void);

/* In a forked child, which has no timers: drops them all with their time, and lets none join. */
void cpu_newcomers_forget(void);
