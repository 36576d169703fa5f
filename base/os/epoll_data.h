/* Reads back the words that the program has given to epoll_ctl, of which the kernel may hold the
 * only copy. Safe in signal handlers, given a side stack's room. */
#pragma once

#include "base/own_array.h"

/* Appends them as words, for all of the process's epoll descriptors. False when out of memory. */
bool epoll_data_collect(struct own_array *words);
