/* Keeps samples from overflowing a small signal stack of the program's. The kernel's signal frame
 * takes over 3 KiB with AVX-512, and a sample during one of the program's handlers would put a
 * second frame on a stack that was sized for one. So while there is such a stack, the handlers that
 * use it block the reserved signal, unseen. Safe from any thread and in signal handlers. */
#pragma once

#include <signal.h>
#include <stdbool.h>

/* Until this call, or signal_stack_mask_require, none of the program's handlers is changed. */
void signal_stack_mask_enable(void);

/* The program is about to install a signal stack. */
void signal_stack_mask_note_stack(size_t bytes);
/* No sample or request may interrupt its handlers there, whatever the size. */
void signal_stack_mask_require(void);

/* Around the program's own calls: hide first, and renew if it has set an action. */
void signal_stack_mask_hide_in_action(int number, struct sigaction *old);
void signal_stack_mask_renew(int number);

/* The program unblocks signals by hand. If it has left a handler by longjmp, that one's is among
 * them. */
void signal_stack_mask_lift_outside_handlers(const sigset_t *unblocked);
