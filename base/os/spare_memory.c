#include "base/os/spare_memory.h"

#include "base/compiler.h"
#include "base/numbers.h"
#include "base/os/whole_file.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

/* Control groups of version 2 and 1. Clean file pages count as used, but give way at once. */
static const struct hierarchy {
    const char *marker; /* precedes the group's path in /proc/self/cgroup */
    const char *mount, *limit_file, *usage_file, *cache_key;
} hierarchies[] = {
    {"0::", "/sys/fs/cgroup", "memory.max", "memory.current", "\ninactive_file "},
    {":memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes",
     "\ntotal_inactive_file "},
};

static bool fits_in_groups(const struct hierarchy *hierarchy, const char *memberships, size_t bytes)
{
    const char *group = strstr(memberships, hierarchy->marker);
    if (!group)
        return true;
    group += strlen(hierarchy->marker);
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s%.*s", hierarchy->mount, (int)strcspn(group, "\n"), group);
    for (; strlen(folder) >= strlen(hierarchy->mount); *strrchr(folder, '/') = '\0') {
        size_t limit = whole_file_number(folder, hierarchy->limit_file, "", SIZE_MAX);
        if (limit == SIZE_MAX)
            continue;
        size_t used = whole_file_number(folder, hierarchy->usage_file, "", 0);
        used -= size_min(used, whole_file_number(folder, "memory.stat", hierarchy->cache_key, 0));
        if (used + bytes > limit)
            return false;
    }
    return true;
}

bool spare_memory_fits_copy(void)
{
    size_t kibibytes = whole_file_number("/proc/thread-self", "status", "\nRssAnon:", 0);
    bool fits = kibibytes <= whole_file_number("/proc", "meminfo", "\nMemAvailable:", SIZE_MAX);
    struct own_array memberships = {0};
    if (whole_file_read("/proc/self/cgroup", MIB, &memberships) == 0) {
        for (size_t i = 0; fits && i < COUNT_OF(hierarchies); i++)
            fits = fits_in_groups(&hierarchies[i], memberships.data, kibibytes * KIB);
    }
    own_array_free(&memberships);
    return fits;
}
