/* Writes the last profiles when a signal ends the program, which still dies of it. Safe in signal
 * handlers. */
#pragma once

void fatal_signals_catch(void);
/* For a child, which may be the first process of a container. */
void fatal_signals_release_if_immune(void);
