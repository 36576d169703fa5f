/* Tells whether a run's summary should be in Python's terms. */
#pragma once

#include <stdbool.h>

/* Whether Python processes used at least half of the CPU time in the folder's profiles. */
bool run_is_mostly_python(const char *folder);
