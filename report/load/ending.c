#include "report/load/ending.h"

#include "base/tool_protocol.h"
#include "report/util/file.h"
#include "report/util/memory.h"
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

bool ending_is_missing(const char *newest_path)
{
    int file = path_is_regular(newest_path) ? open(newest_path, O_RDONLY | O_CLOEXEC) : -1;
    if (file < 0)
        return false;
    char text[STAMP_BYTES] = "";
    bool has_stamp =
        pread(file, text, sizeof text - 1, STAMP_OFFSET) > 0 && text_starts_with(text, STAMP_START);
    const char *state = has_stamp ? strstr(text, STAMP_STATE) : NULL;
    bool is_missing =
        state && state[strlen(STAMP_STATE)] == STAMP_RUNNING && flock(file, LOCK_SH | LOCK_NB) == 0;
    close(file);
    return is_missing && !has_successor(newest_path);
}
