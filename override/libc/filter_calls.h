/* Sees the program install a seccomp filter: see base/os/own_filters.h. Safe in signal handlers and
 * vfork children. */
#pragma once

/* Stand in for these system calls, as libc's `syscall` makes them. */
long filter_calls_seccomp(unsigned operation, unsigned flags, void *argument);
long filter_calls_prctl(int option, long a, long b, long c, long d);

/* For a child with memory of its own, that libc's fork did not make. */
void filter_calls_after_raw_fork_in_child(void);
