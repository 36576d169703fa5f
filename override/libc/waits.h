#pragma once

#include <stdbool.h>

/* Whether the CPU sampler wants this call through libc's `syscall` to be made by the next function.
 */
bool waits_must_hold_raw_call(long number);
long waits_held_raw_call(long number, long a, long b, long c, long d, long e, long f);
