/* Finds the programs that were launched and never started with the library. */
#pragma once

#define UNSEEN_LAUNCH "it is static, or was given an environment without the library"

/* Reads the folder of records, and visits once for each such launch. */
void launches_each_unseen(const char *folder, void (*visit)(const char *binary, void *context),
                          void *context);
