/* Stands in front of the ways to fork that run no fork handlers: libc's clone(), and the system
 * calls through syscall(). As safe in signal handlers as fork. */
#pragma once

#include <stdbool.h>

/* For SYS_clone, SYS_clone3 and SYS_fork, with their first arguments: whether the child returns
 * from the call, with memory of its own. Any other child must find no frame of ours. */
bool clone_calls_is_a_fork(long number, long a, long b);
long clone_calls_raw_fork(long number, long a, long b, long c, long d, long e);
