/* Whether the machine has room for a copy of this process. Safe in signal handlers, given a side
 * stack's room. */
#pragma once

#include <stdbool.h>

/* Asks for the whole machine, and for each control group that the process is in. A limit that
 * cannot be read counts as none. */
bool spare_memory_fits_copy(void);
