/* Removes the copies of a new block's address that allocating it has left in dead frames and in
 * scratch registers. A later frame or a stopped thread would show them to the leak scan, and so
 * hide a leak. Safe anywhere. */
#pragma once

/* Returns the block. Make it the last call, so that no frame of the allocator's is left above. */
void *arch_wipe_traces(void *block);

/* For realloc, which goes on to free the old block with the new address in a register. */
void *arch_wipe_deep_traces(void *block);
