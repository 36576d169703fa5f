/* Two ways for a program to end itself by a signal that the hidden handlers alone would get wrong.
 * Safe from any thread and in signal handlers; keeps errno. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>
#include <ucontext.h>

/* For the hidden handler of a fatal signal, first of all. Runs under any thread pointer. */
void own_death_note_begun(void);

/* Makes the program's call of kill, for a signal whose hidden handler is in force. By default the
 * kernel would end the sender at once. Here another thread may get the signal and write the last
 * files, so the sender waits for that. */
int own_death_send(int (*send)(pid_t, int), pid_t target, int number);

/* Whether the return from this handler leads straight into abort, which then restores the default
 * action past the wrappers, and raises its signal again. */
bool own_death_is_next(const ucontext_t *context);
