/* Writes a snapshot of the CPU sampler as a profile, with the warnings that it deserves.
 * No malloc and no lock, so safe in signal handlers; run it on a side stack. */
#pragma once

#include "sampler/cpu/sampler.h"

enum {
    /* With fewer, not even the largest share can be trusted to within a third. */
    CPU_ENOUGH_SAMPLES = 10,
    CPU_WARNING_BYTES = 400,
};

/* Uses up the snapshot's pools. The run may be NULL. Returns 0, or the errno of the first failure.
 */
int cpu_snapshot_write(const struct cpu_snapshot *snapshot, int fd, const char *reason,
                       const char *run);

/* Each puts a sentence in the text and returns true if it has something to warn of. */
typedef bool cpu_warning(const struct cpu_snapshot *snapshot, char text[CPU_WARNING_BYTES]);
cpu_warning cpu_warn_of_short_run, cpu_warn_of_refused_perf, cpu_warn_of_refused_timer;
