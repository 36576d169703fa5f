/* Takes free memory back from the threads, and gives it to the kernel. Any thread that holds no
 * allocator lock. */
#pragma once

#include <stddef.h>

/* All that can be. Returns how many bytes that was. */
size_t reclaim_all(void);
