/* The blocks that count as reachable though nothing may point at them: those that the program has
 * asked to ignore, those that hprof did not see being made, and those of inherited.h. */
#pragma once

#include "heapdump/scan/roots.h"
#include "heapdump/scan/walker.h"

/* Before this, requests to ignore an object do nothing. */
void leak_exempt_start(void);

/* These two only while the allocator is frozen. The first gives the ignored objects that have no
 * tag to say so. */
void leak_exempt_add_roots(struct walker *walker);
bool leak_is_exempt(const struct survey_block *block);

/* The block that holds this address, and all that it reaches, is no leak. False if there is no
 * such block, or for unignore, if it was not ignored. */
bool leak_ignore_object(const void *address);
bool leak_unignore_object(const void *address);

/* What the calling thread allocates in between is ignored likewise. Scopes nest. */
void leak_ignore_begin(void);
void leak_ignore_end(void);
