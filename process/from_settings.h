/* Does what the environment variables ask for. For lifecycle.c, at start-up. */
#pragma once

#include <stdbool.h>

/* If not, the next call waits for the library's constructor. */
bool from_settings_can_start_early(void);

/* Reads the settings, names the files and begins to watch the heap. Allocates nothing, and may run
 * before libc's constructor. Returns whether this process is profiled or checked. */
bool from_settings_start_early(void);

/* The rest, in such a process, once stack capture is ready. */
void from_settings_start(void);

/* Hands HPROF_LABELS to the profile writer. */
void from_settings_apply_labels(void);

/* Whether a line at exit says how to read the profiles. */
bool from_settings_announces_files(void);
