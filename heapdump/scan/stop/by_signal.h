/* Suspends threads in the handler of the reserved signal. For world.c alone. */
#pragma once

#include "heapdump/scan/stop/threads.h"

/* Leaves a thread that does not answer as THREAD_RUNNING. */
void by_signal_stop_threads(struct world *world);
void by_signal_resume_threads(void);
