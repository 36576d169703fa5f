/* Wraps the calls that set and read signal actions. Safe from any thread and in handlers. */
#pragma once

#include "base/arch/signal_return.h"

#include <stdbool.h>

/* After the program's own rt_sigaction has succeeded. `old` may be NULL. */
void signal_actions_after_raw_call(int number, bool has_set, struct kernel_sigaction *old);
