/* Spots a signal stack that threads share, as Varnish's do: it expects only one fatal signal. From
 * then on, samples arrive on the interrupted stacks. Safe from any thread and in signal handlers.
 */
#pragma once

/* The calling thread is about to change its signal stack. Either may be NULL. */
void shared_stacks_note(const void *old_stack, const void *new_stack);
