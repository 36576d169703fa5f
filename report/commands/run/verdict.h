/* One verdict on leaks for all the processes of a run. */
#pragma once

#include "report/commands/run/own_programs.h"

enum verdict { VERDICT_CLEAN, VERDICT_LEAKS, VERDICT_NONE };

/* Reads the folder of records, and prints on standard error. The `fallback`
 * counts only if no other program was selected. `user_list` is the user's HPROF_PROGRAM, or
 * NULL. */
enum verdict verdict_print(const char *folder, struct fallback fallback, const char *user_list,
                           bool allows_unchecked, bool leaves_orphans);
