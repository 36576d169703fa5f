/* libc's clone under its other public name, which no wrapper stands in front of. */
#pragma once

#include <sched.h>

extern __typeof__(clone) libc_clone __asm__("__clone");
