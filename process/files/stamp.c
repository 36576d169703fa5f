#include "process/files/stamp.h"

#include "base/os/file_reading.h"
#include "base/os/files.h"
#include "base/os/os.h"
#include "process/identity.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

enum { DECIMAL = 10, HEXADECIMAL = 16 };

void stamp_format(char text[STAMP_BYTES], uint64_t run, enum stamp_state state)
{
    snprintf(text, STAMP_BYTES,
             STAMP_START "%d" STAMP_PROCESS "%" PRIx64 STAMP_RUN "%" PRIx64 STAMP_STATE "%c",
             os_process_id(), identity_token(), run, state);
}

static uint64_t number_after(const char *text, const char *key, unsigned base)
{
    static const char digits[] = "0123456789abcdef";
    const char *at = strstr(text, key), *digit;
    uint64_t number = 0;
    for (at = at ? at + strlen(key) : ""; (digit = memchr(digits, *at, base)); at++)
        number = number * base + (uint64_t)(digit - digits);
    return number;
}

static void read_text(int descriptor, char text[STAMP_BYTES])
{
    text[file_read_at(descriptor, STAMP_OFFSET, text, STAMP_BYTES - 1)] = '\0';
    if (strncmp(text, STAMP_START, strlen(STAMP_START)) != 0)
        text[0] = '\0';
}

int stamp_read(const char *path, struct stamp *stamp)
{
    int descriptor = descriptor_open(path, O_RDONLY | O_NONBLOCK);
    if (descriptor < 0)
        return descriptor;
    char text[STAMP_BYTES];
    read_text(descriptor, text);
    const char *field = strstr(text, STAMP_STATE);
    enum stamp_state state = field ? (enum stamp_state)field[strlen(STAMP_STATE)] : STAMP_ENDED;
    bool is_locked = file_lock(descriptor, true) == -EWOULDBLOCK;
    struct file_status opened, named;
    file_status_of(descriptor, &opened);
    file_status_at(path, &named);
    *stamp = (struct stamp){
        .pid = (unsigned)number_after(text, STAMP_START, DECIMAL),
        .process = number_after(text, STAMP_PROCESS, HEXADECIMAL),
        .run = number_after(text, STAMP_RUN, HEXADECIMAL),
        .state = state == STAMP_KEPT ? STAMP_ENDED : state,
        .is_kept = state == STAMP_KEPT,
        /* A writer lets go of a file as it replaces it. */
        .is_live = is_locked || named.identity.inode != opened.identity.inode,
        .is_empty = !opened.bytes && opened.type == S_IFREG,
        .modified_ns = opened.modified_ns,
    };
    descriptor_close(descriptor);
    return opened.type == S_IFREG ? 0 : -EISDIR;
}

uint64_t stamp_read_writer(int descriptor)
{
    char text[STAMP_BYTES];
    read_text(descriptor, text);
    return number_after(text, STAMP_PROCESS, HEXADECIMAL);
}

void stamp_mark_open(int descriptor, enum stamp_state new_state)
{
    char text[STAMP_BYTES];
    read_text(descriptor, text);
    const char *state = strstr(text, STAMP_STATE);
    if (state && number_after(text, STAMP_PROCESS, HEXADECIMAL) == identity_token() &&
        file_seek(descriptor, STAMP_OFFSET + (state - text) + (long)strlen(STAMP_STATE)) > 0)
        descriptor_write(descriptor, &(char){(char)new_state}, 1);
}

void stamp_mark(const char *path, enum stamp_state new_state)
{
    int descriptor = descriptor_open(path, O_RDWR | O_NONBLOCK | O_NOFOLLOW);
    if (descriptor < 0)
        return;
    stamp_mark_open(descriptor, new_state);
    descriptor_close(descriptor);
}
