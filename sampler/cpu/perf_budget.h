/* Decides which threads get a perf event at a rate that ticks could reach too. The event escapes
 * the bias of tick_bias.h. But it costs about as much to make as the thread does, adds to each
 * switch of threads, and pins a page. The caller locks. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Starts as all zero. */
struct perf_budget {
    int events; /* alive now; the caller counts them */
    bool is_refused;
    int64_t paid_until_ns;
};

/* A new thread may turn out short or idle, so those get only a few events in a second. The others
 * ask again when they have had a sample. */
bool perf_budget_grant(struct perf_budget *budget, bool is_new_thread);

/* Takes note that the kernel has refused an event. */
void perf_budget_note_error(struct perf_budget *budget, int error);

/* A thread that waits this often pays most for an event, and follows requests, not a clock. */
bool perf_budget_waits_often(int64_t waits, int64_t wall_ns);
/* With yields too. At this rate the event costs several percent of a CPU. */
bool perf_budget_switches_constantly(int64_t switches, int64_t wall_ns);
