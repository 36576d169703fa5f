#include "report/load/stamp.h"

#include "base/tool_protocol.h"
#include "report/util/file.h"
#include "report/util/memory.h"
#include "report/util/spooled.h"
#include "report/util/text.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

/* The writer may have gone on to the next number since the folder was listed. */
static bool has_successor(const char *path)
{
    const char *suffix = strrchr(path, '.');
    const char *dot = suffix ? memrchr(path, '.', suffix - path) : NULL;
    if (!dot)
        return false;
    char *next = checked_format("%.*s.%04lld%s", (int)(dot - path), path,
                                strtoll(dot + 1, NULL, 10) + 1, suffix);
    bool exists = path_is_regular(next);
    free(next);
    return exists;
}

/* Leaves the text empty if there is no stamp. Returns the open file, or -1. */
static int read_stamp(const char *path, char text[STAMP_BYTES])
{
    int file = path_is_regular(path) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    memset(text, 0, STAMP_BYTES);
    if (file < 0 || pread(file, text, STAMP_BYTES - 1, STAMP_OFFSET) <= 0 ||
        !text_starts_with(text, STAMP_START))
        text[0] = '\0';
    return file;
}

bool stamp_lacks_ending(const char *newest_path)
{
    char text[STAMP_BYTES];
    int file = read_stamp(newest_path, text);
    if (file < 0)
        return false;
    const char *state = strstr(text, STAMP_STATE);
    bool is_missing =
        state && state[strlen(STAMP_STATE)] == STAMP_RUNNING && flock(file, LOCK_SH | LOCK_NB) == 0;
    close(file);
    return is_missing && !has_successor(newest_path);
}

static void read_spooled_stamp(const char *path, char text[STAMP_BYTES])
{
    size_t bytes = 0;
    char *file = spooled_read(path, SIZE_MAX, &bytes);
    if (file && bytes >= STAMP_OFFSET + STAMP_BYTES &&
        !strncmp(file + STAMP_OFFSET, STAMP_START, strlen(STAMP_START)))
        memcpy(text, file + STAMP_OFFSET, STAMP_BYTES - 1);
    free(file);
}

static uint64_t read_token(const char *path, const char *key)
{
    enum { HEXADECIMAL = 16 };
    char text[STAMP_BYTES];
    int file = read_stamp(path, text);
    if (file >= 0)
        close(file);
    else
        read_spooled_stamp(path, text);
    const char *token = strstr(text, key);
    return token ? strtoull(token + strlen(key), NULL, HEXADECIMAL) : 0;
}

uint64_t stamp_run_of(const char *path)
{
    return read_token(path, STAMP_RUN);
}

uint64_t stamp_writer_of(const char *path)
{
    return read_token(path, STAMP_PROCESS);
}
