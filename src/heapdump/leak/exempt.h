/* The blocks that count as reachable though nothing may point at them: those that the program has
 * asked to ignore, those that hprof did not see being made, and those that threads may have held
 * when a fork made them vanish. Implements the ignore and fork functions of check.h. */
#pragma once

#include "heapdump/leak/walker.h"

/* Before this, requests to ignore an object do nothing. */
void leak_exempt_start(void);

/* These two only while the allocator is frozen. The first gives the ignored objects that have no
 * tag to say so. */
void leak_exempt_add_roots(struct walker *walker);
bool leak_is_exempt(const struct survey_block *block);

void leak_exempt_after_fork_in_child(void);
/* Whether blocks from before a fork are exempt. */
bool leak_exempt_has_inherited_blocks(void);
