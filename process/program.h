/* Which program the library finds itself in. Start-up only. */
#pragma once

#include <limits.h>
#include <stdbool.h>

/* The file that is running, behind any script or link. Empty without /proc. */
void program_binary_path(char path[PATH_MAX]);

/* Whether the list selects this program, by the rules of HPROF_PROGRAM. */
bool program_is_among(const char *list);

/* Whether the program is the report tool. */
bool program_is_tool(void);
