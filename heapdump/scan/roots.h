/* Decides which memory the leak scan starts from; docs/leaks.md lists the rules.
 * Only during a survey, with the other threads stopped. */
#pragma once

#include "heapdump/scan/caller.h"
#include "heapdump/scan/stop/world.h"
#include "heapdump/scan/walker.h"

/* Not for signal handlers. */
void leak_roots_start(void);

/* Adds the roots to the walker. Of hprof's own mappings, none may have been freed since the
 * walker's map was read. The world must last until the walker has run. A block of which only parts
 * are added goes into the bit set `reached`. False when out of memory. */
bool leak_roots_add(struct walker *walker, uint64_t *reached, struct world *world,
                    const struct leak_caller *caller);

/* Visits blocks that are no leaks, and no roots either: the dynamic TLS of
 * ended threads, which glibc keeps for the next ones. */
void leak_roots_each_kept_block(void (*visit)(const struct survey_block *block, void *context),
                                void *context);
