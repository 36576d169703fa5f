/* Stops threads with ptrace. No thread may trace its own process, so a helper process that shares
 * the memory does it; the program gets no SIGCHLD for it. For world.c alone. */
#pragma once

#include "heapdump/scan/stop/world.h"

/* Leaves a thread that it cannot stop as THREAD_RUNNING. */
void by_ptrace_stop_threads(struct world *world);
void by_ptrace_resume_threads(void);
