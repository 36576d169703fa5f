/* Stops threads with ptrace. No thread may trace its own process, so a helper process that shares
 * the memory does it. For world.c alone. */
#pragma once

#include "heapdump/scan/stop/threads.h"

/* Leaves a thread that it cannot stop as THREAD_RUNNING. */
void by_ptrace_stop_threads(struct world *world);
/* False once the helper has died, which lets the threads go. */
bool by_ptrace_is_holding(void);
void by_ptrace_resume_threads(void);
