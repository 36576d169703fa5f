/* Writes the checkpoints and timed files that are due, on whichever thread comes by. All functions
 * keep errno, and are safe on a tiny stack and in signal handlers. */
#pragma once

#include "base/compiler.h"

#include <stdatomic.h>

/* Worth calling once the flag is set. */
extern HIDDEN atomic_bool due_files_have_schedule;
void due_files_catch_up(void);

/* The same, but waits for another thread's write if the heap would outgrow its files meanwhile. */
void due_files_after_heap_activity(void);

/* For a heap profiler without the CPU profiler, whose samples would keep the time. */
void due_files_start_timer(void);
