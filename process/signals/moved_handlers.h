/* Moves handlers that never asked for a signal stack off the hidden one of stacks.h. A Go library
 * adds SA_ONSTACK to all handlers as it loads, which does nothing in a thread without such a stack.
 * A garbage collector's handler relies on that: it scans from its own frame to the top of the
 * thread's stack. Safe from any thread and in signal handlers. */
#pragma once

#include <signal.h>

/* Call before the first hidden stack. Until then no handler is changed. */
void moved_handlers_enable(void);

/* Around the program's own calls: note an action before it is set, and renew afterwards. */
void moved_handler_note(int number, const struct sigaction *action);
void moved_handler_renew(int number);

/* What the program should see of an earlier action. */
void moved_handler_hide_in_action(int number, struct sigaction *old);
sighandler_t moved_handler_hide(int number, sighandler_t old);
