/* Keeps handlers that never asked for a signal stack off the hidden one of stacks.h. A Go library
 * adds SA_ONSTACK to all handlers as it loads, which does nothing in a thread without such a stack.
 * A garbage collector's handler relies on that: it scans from its own frame to the top of the
 * thread's stack. Safe from any thread and in signal handlers. */
#pragma once

#include <signal.h>
#include <stdbool.h>

/* Around the program's call of sigaction: ask first, and if so, take it over once it is set. */
bool moved_handler_is_due(int number, const struct sigaction *action);
void moved_handler_take_over(int number);

/* What the program should see of an earlier handler. */
sighandler_t moved_handler_hide(int number, sighandler_t old);
