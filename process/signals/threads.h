/* What a thread gets while a profiler needs timers: its timers and a signal stack. It returns them
 * as it ends. All of it concerns the calling thread. */
#pragma once

#include <stdbool.h>

/* At load, or sooner if a profiler starts sooner: an early key needs no memory in any thread, so a
 * signal handler can adopt its thread. */
void thread_setup_prepare(void);

bool thread_setup_is_wanted(void);

/* For a new thread, before its start routine, whose id is from sampler/cpu/start_routines.h. */
void thread_setup_begin(unsigned routine_id);

/* For a thread that runs already. */
void thread_setup_adopt(void);
