/* Stops the process's other threads and collects their registers.
 *
 * There are two ways. A helper process with ptrace stops any thread, and timed waits keep their
 * deadlines; but ptrace may be refused or taken by a debugger, and is not tried under a call
 * filter. hprof's reserved signal reaches all threads but those that mask it behind glibc's back.
 * Either way, an interrupted call is restarted.
 *
 * One caller at a time, on a side stack. Until it resumes them, it must not take a lock that
 * another thread may hold: no loader, no stdio streams. */
#pragma once

#include "heapdump/scan/stop/threads.h"

/* Returns 0 or -errno; -EBUSY is worth another try. Call world_resume in either case. */
int world_stop(struct world *world, int64_t deadline_ns);
void world_resume(struct world *world);

/* After -EBUSY: makes do with threads that sleep in a system call, and returns as world_stop does.
 * They may wake, and of their registers only the call's arguments, sp and pc are known. */
int world_accept_sleepers(struct world *world);

/* A thread that may have run since it was stopped, or 0: a sleeper that woke, or any traced thread
 * if somebody has killed the helper process. */
int world_find_escaped(const struct world *world);
