/* Counts double and invalid frees, and reports the first of each stack. Any thread may enter, on a
 * small stack too. */
#pragma once

#include "heapdump/heap_observer.h"

bad_free_handler leak_bad_free;
uint64_t leak_bad_free_count(void);
void leak_bad_free_after_fork_in_child(void);
