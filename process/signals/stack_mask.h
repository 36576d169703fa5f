/* Keeps samples from overflowing a small signal stack of the program's. The kernel's signal frame
 * takes over 3 KiB with AVX-512, and a sample during one of the program's handlers would put a
 * second frame on a stack that was sized for one. So while there is such a stack, the handlers that
 * use it block the reserved signal, unseen. Safe from any thread and in signal handlers. */
#pragma once

#include <signal.h>
#include <stdbool.h>

/* Until this call the others change none of the program's handlers. */
void signal_stack_mask_enable(void);

/* The program is about to install a signal stack. */
void signal_stack_mask_note_stack(size_t bytes);
/* No sample or request may interrupt its handlers there, whatever the size. */
void signal_stack_mask_require(void);

/* Around the program's own calls: hide first, and renew if it has set an action. */
void signal_stack_mask_hide_in_action(int number, struct sigaction *old);
void signal_stack_mask_renew(int number);

/* The program unblocks signals by hand, as it must after a longjmp out of a handler. But one may
 * merely have changed stacks: if none of these has a handler there, or SIGSEGV's is still running.
 */
void signal_stack_mask_lift_outside_handlers(const sigset_t *unblocked);
