/* Spots signal stacks that must take no samples. A program that expects only one fatal signal gets
 * away with a stack that all its threads share, as in Varnish, or that was a local variable. After
 * such a one, samples arrive on the interrupted stacks. Safe from any thread and in signal
 * handlers.
 */
#pragma once

/* The calling thread is about to change its signal stack. Either may be NULL. */
void signal_stack_judge(const void *old_stack, const void *new_stack);
