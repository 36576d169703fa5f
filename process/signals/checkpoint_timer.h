/* A slow timer on each thread's CPU time, for a heap profiler that runs alone: without it, a
 * program that works on but no longer allocates would write no checkpoint. Like the CPU sampler's
 * timers it never interrupts a system call, and neither fork nor exec passes it on. */
#pragma once

#include <stdbool.h>

/* From now on threads can attach. The function runs in a signal handler, maybe on a tiny stack. */
void checkpoint_timer_start(void (*beat)(void));
bool checkpoint_timer_is_on(void);

/* For the calling thread, which has blocked every signal. */
void checkpoint_timer_attach(void);
void checkpoint_timer_detach(void);

void checkpoint_timer_after_fork_in_child(void);
