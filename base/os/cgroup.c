#include "base/os/cgroup.h"

#include "base/numbers.h"
#include "base/os/descriptor.h"
#include "base/os/file_reading.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

enum { TEXT_BYTES = 8192 };

/* Version 1 shows no limit as the highest number of whole pages. */
#define NO_LIMIT_BYTES (UINT64_C(1) << 62)

static const struct version {
    const char *line; /* what precedes the group's path in /proc/self/cgroup */
    const char *mount, *limit_file, *anonymous_key, *shared_key;
} versions[] = {
    {":memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes", "\ntotal_rss ",
     "\ntotal_shmem "},
    {"\n0::", "/sys/fs/cgroup", "memory.max", "\nanon ", "\nshmem "},
};

/* The text starts with a newline, so that every line follows one. */
static void read_text(const char *folder, const char *name, char text[TEXT_BYTES])
{
    char path[PATH_MAX];
    bool fits = snprintf(path, sizeof path, "%s/%s", folder, name) < PATH_MAX;
    int file = fits ? descriptor_open(path, O_RDONLY) : -1;
    text[0] = '\n';
    text[1 + (file < 0 ? 0 : file_read_at(file, 0, text + 1, TEXT_BYTES - 2))] = '\0';
    if (file >= 0)
        descriptor_close(file);
}

static uint64_t number_after(const char *text, const char *key)
{
    const char *at = strstr(text, key);
    uint64_t number = 0;
    for (at = at ? at + strlen(key) : ""; *at >= '0' && *at <= '9'; at++)
        number = number * 10 + (uint64_t)(*at - '0');
    return number;
}

static int64_t room_in(struct cgroup_memory memory)
{
    return (int64_t)(memory.limit_bytes - memory.used_bytes);
}

static void read_group(const struct version *version, const char *folder,
                       struct cgroup_memory *tightest)
{
    char text[TEXT_BYTES];
    read_text(folder, version->limit_file, text);
    struct cgroup_memory memory = {.limit_bytes = number_after(text, "\n")};
    if (!memory.limit_bytes || memory.limit_bytes >= NO_LIMIT_BYTES)
        return;
    read_text(folder, "memory.stat", text);
    memory.used_bytes =
        number_after(text, version->anonymous_key) + number_after(text, version->shared_key);
    if (!tightest->limit_bytes || room_in(memory) < room_in(*tightest))
        *tightest = memory;
}

bool cgroup_read_memory(struct cgroup_memory *memory)
{
    char groups[TEXT_BYTES], folder[PATH_MAX];
    read_text("/proc/self", "cgroup", groups);
    *memory = (struct cgroup_memory){0};
    const struct version *version = &versions[strstr(groups, versions[0].line) ? 0 : 1];
    const char *path = strstr(groups, version->line);
    if (!path)
        return false;
    path += strlen(version->line);
    snprintf(folder, sizeof folder, "%s%.*s", version->mount, (int)strcspn(path, "\n"), path);
    /* A container may see only its own group, at the top, which the walk reaches too. */
    for (size_t top = strlen(version->mount); strlen(folder) >= top; *strrchr(folder, '/') = '\0')
        read_group(version, folder, memory);
    return memory->limit_bytes != 0;
}
