/* The blocks that count as reachable though nothing may point at them: those that the program has
 * asked to ignore, those that hprof did not see being made, and those of inherited.h.
 * Implements the ignore functions of check.h. */
#pragma once

#include "heapdump/scan/walker.h"

/* Before this, requests to ignore an object do nothing. */
void leak_exempt_start(void);

/* These two only while the allocator is frozen. The first gives the ignored objects that have no
 * tag to say so. */
void leak_exempt_add_roots(struct walker *walker);
bool leak_is_exempt(const struct survey_block *block);
