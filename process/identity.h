/* Which process hprof's state belongs to. The child of a vfork, or of a clone that runs no fork
 * handlers, shares or copies that state, and must leave it alone. Safe anywhere; keeps errno. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* At start, and first of all in the child of a fork. */
void identity_adopt(void);
bool identity_is_ours(void);
/* Whether the state has come through a fork, with no exec since. */
bool identity_is_fork_child(void);

/* Tells this process from any other, also from one with its PID in another container or at another
 * time. An exec keeps it, if /proc is there. Needs a side stack's room. */
uint64_t identity_token(void);
