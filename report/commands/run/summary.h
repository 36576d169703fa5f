/* What `hprof run` prints about the profiles in its folder, on standard error. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { SUMMARY_COUNT = 3 };

/* The folder may hold an earlier run's profiles, which say nothing of this one. */
struct summary_times {
    int64_t written_ns[SUMMARY_COUNT];
    bool has_any;
};

/* Before the run. The folder may be NULL. */
struct summary_times summary_read_times(const char *folder);

/* Returns whether there are new profiles. After a crash it prints no tables, which would only push
 * the stack off the screen. The records may be NULL. */
bool summary_print(const char *folder, const char *records, struct summary_times earlier,
                   bool has_crashed);

/* Names the programs that were launched without the library, or that a signal ended before their
 * leak check. */
void summary_name_gaps(const char *records);
/* Their reports have scrolled away by then, and a launcher's clean verdict may have followed. */
void summary_name_leakers(const char *folder, const char *records);
