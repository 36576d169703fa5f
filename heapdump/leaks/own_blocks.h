/* A quick look at the child of a fork, whose cost follows the pages that it has written and not its
 * parent's heap. A pointer to a block of its own can lie in no other page. Only during a survey. */
#pragma once

#include "heapdump/scan/walker.h"

/* Takes a walker that has been given the roots, over a map that skips inherited pages. True proves
 * that there is no leak. False proves nothing, and leaves bits in `reached`. */
bool leak_own_blocks_are_reached(struct walker *walker, uint64_t *reached);
