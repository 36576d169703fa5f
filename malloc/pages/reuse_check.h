/* Tells whether a program fills the big block that it got in place of a freed one. That block is
 * resident already, where libc's would be new, so the kernel cannot say. Instead, marks are written
 * at a few places, for the program to overwrite.
 *
 * Needs the page heap's lock. */
#pragma once

#include "malloc/span.h"

/* Watches this block, and no other. Call before it is handed out. */
void reuse_check_begin(const struct span *span);
/* Call when any mapped block is freed. */
void reuse_check_forget(const struct span *span);

/* False while the watched block is live, and much of it is unused. But it is pardoned, ever more
 * slowly, if the blocks that were refused meanwhile have not added to the live ones. */
bool reuse_check_passes(size_t live_blocks);
