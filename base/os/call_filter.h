/* A seccomp filter may kill the process for a system call, and cannot be asked which. So a call
 * outside systemd's @system-service set is made only where there is no filter at all. */
#pragma once

#include <stdbool.h>

/* Whether the calling thread is under one. Ask right before each such call: a program may install
 * a filter at any time. One system call; keeps errno, and is safe in signal handlers. */
bool os_has_call_filter(void);
