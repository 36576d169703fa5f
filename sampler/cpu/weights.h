/* Decides how much of a thread's time each sample stands for; sample_table.h has the reasoning.
 * Every nanosecond of a thread's clock is charged exactly once. The caller locks, and reads the
 * clocks. */
#pragma once

#include "sampler/cpu/threads.h"

/* A sample of a timer that fires in user and in kernel mode alike. */
void cpu_weigh_sample(struct cpu_sample_table *table, struct cpu_thread *thread,
                      const struct cpu_key *key, int64_t now_ns);

/* Perf events skip the periods that end in the kernel. Charging those to the next sample would move
 * system time to whatever computes next, so they are owed to the next tick that finds the thread
 * in the kernel, whose signal arrives as that very call or fault returns. */
void cpu_weigh_user_sample(struct cpu_sample_table *table, const struct cpu_timer_plan *plan,
                           struct cpu_thread *thread, const struct cpu_key *key, int64_t now_ns);
void cpu_weigh_kernel_tick(struct cpu_sample_table *table, struct cpu_thread *thread,
                           const struct cpu_key *key, int64_t now_ns);

/* Charges the wait that a thread is in, up to now. */
void cpu_weigh_wait(struct cpu_sample_table *table, const struct cpu_timer_plan *plan,
                    struct cpu_thread *thread, int64_t now_ns);

/* Charges the time since the thread's last sample. Its next sample is a first one again. */
void cpu_weigh_tail(struct cpu_sample_table *table, const struct cpu_timer_plan *plan,
                    struct cpu_thread *thread, int64_t now_ns);
