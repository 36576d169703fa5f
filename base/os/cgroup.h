/* The memory limit of the process's cgroup, in version 1 or 2, mounted at the usual place.
 * Safe in signal handlers, given a side stack's room; keeps errno. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct cgroup_memory {
    uint64_t limit_bytes;
    uint64_t used_bytes; /* without the cache of files, which the kernel can take back */
};

/* Of the group, or the ancestor, that has the least room left. False if none has a limit. */
bool cgroup_read_memory(struct cgroup_memory *memory);
