/* Asks the kernel how much of the process is resident. Safe in signal handlers. */
#pragma once

#include <stddef.h>

/* 0 without /proc. */
size_t residency_of_process(void);
