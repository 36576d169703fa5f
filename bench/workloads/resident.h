/* How much memory the kernel counts for this process. */
#pragma once

#include "workload.h"

#include <fcntl.h>
#include <unistd.h>

/* Allocates nothing, so that asking does not stir the allocator. */
static inline size_t status_bytes(const char *key)
{
    char text[4 * KIB] = "";
    int file = open("/proc/self/status", O_RDONLY);
    require(file >= 0 && read(file, text, sizeof text - 1) > 0, "reading /proc/self/status");
    close(file);
    const char *line = strstr(text, key);
    require(line != NULL, key);
    return strtoull(line + strlen(key), NULL, 10) * KIB;
}

static inline size_t resident_bytes(void)
{
    return status_bytes("VmRSS:");
}

static inline size_t peak_resident_bytes(void)
{
    return status_bytes("VmHWM:");
}
