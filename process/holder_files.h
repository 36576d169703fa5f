/* Writes who held the heap at exit and near its peak, beside the heap profiler's dumps, if the
 * settings ask for that. Not for signal handlers. */
#pragma once

#include <stdbool.h>

/* False, after a message, if the program has a malloc of its own. Safe anywhere. */
bool holder_files_can_see_heap(void);

/* Once the heap profiler runs. */
void holder_files_start(void);
void holder_files_after_fork_in_child(void);

/* Before the destructors, which would free most of what there is to see. Only the first call
 * counts. */
void holder_files_write_at_exit(void);
