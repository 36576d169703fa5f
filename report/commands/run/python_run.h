/* What a run does for Python. */
#pragma once

#include <stdbool.h>

/* Sets the variables that send small objects and Arrow's arrays to malloc, unless the user has. */
void run_choose_python_allocators(char *const *command);

/* Whether Python processes used at least half of the CPU time in the run's own profiles. */
bool run_is_mostly_python(const char *folder, const char *records);
