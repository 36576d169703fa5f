/* Which program the library finds itself in. Start-up only. */
#pragma once

#include <stdbool.h>

/* Whether the program has one of these names, which commas separate. */
bool program_is_among(const char *names);

/* Whether the program is the report tool. */
bool program_is_tool(void);
