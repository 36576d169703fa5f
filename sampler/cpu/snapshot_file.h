/* Writes a snapshot of the CPU sampler as a profile, with the warnings that it deserves.
 * No malloc and no lock, so safe in signal handlers; run it on a side stack. */
#pragma once

#include "sampler/cpu/sampler.h"

enum {
    /* With fewer, not even the largest share can be trusted to within a third. */
    CPU_ENOUGH_SAMPLES = 10,
    CPU_WARNING_BYTES = 400,
};

/* Uses up the snapshot's pools. Returns 0, or the errno of the first failure. */
int cpu_snapshot_write(const struct cpu_snapshot *snapshot, int fd, const char *reason);

/* Prints what kept the sampling from being as asked. `told` starts as 0, and keeps each message
 * from coming twice. The snapshot needs no table. */
void cpu_snapshot_tell_of_faults(const struct cpu_snapshot *snapshot, unsigned *told);

/* If there are too few samples, puts the reason in the text and returns true. */
bool cpu_warn_of_few_samples(const struct cpu_snapshot *snapshot, char text[CPU_WARNING_BYTES]);
