#include "process/files/handover.h"

#include "base/message.h"
#include "base/os/files.h"
#include "base/os/folder.h"
#include "base/os/own_files.h"
#include "process/files/held.h"
#include "process/identity.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { DECIMAL = 10 };

static void offer(struct own_descriptor descriptor, bool stays_open)
{
    if (descriptor.identity.inode && descriptor_is(descriptor.number, descriptor.identity))
        descriptor_keep_across_exec(descriptor.number, stays_open);
}

void handover_offer(const struct series *series, bool stays_open, bool is_for_child)
{
    /* What the next program cannot find, it would never close. */
    if (!series->spool.identity.inode ||
        (stays_open && (file_access(OWN_DESCRIPTORS_FOLDER, F_OK) != 0 ||
                        file_access(series->spool_path, F_OK) == -ENOENT)))
        return;
    offer(series->spool, stays_open);
    if (!is_for_child && !series->tag.repeat && !series->is_kept)
        offer(series->main.held, stays_open);
}

void handover_offer_log(bool stays_open)
{
    if (!stays_open || (message_needs_held_log() && file_access(OWN_DESCRIPTORS_FOLDER, F_OK) == 0))
        offer(message_held_log(), stays_open);
}

static const char *last_part(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static bool is_newest_file(const struct series *series, int descriptor, const char *name,
                           unsigned *number)
{
    const char *stem = last_part(series->stem);
    return !strncmp(name, stem, strlen(stem)) &&
           name_read_number(name + strlen(stem), series->name.numbering, number) &&
           stamp_read_writer(descriptor) == identity_token();
}

/* Returns the descriptor of an entry of OWN_DESCRIPTORS_FOLDER, and its path, or -1. The program's
 * own stay as they are, even if it is about to read a profile. */
static int read_entry(const char *entry, int flags, char target[PATH_MAX])
{
    char link[PATH_MAX];
    snprintf(link, sizeof link, OWN_DESCRIPTORS_FOLDER "/%s", entry);
    if (file_read_link(link, target) <= 0)
        return -1;
    int descriptor = 0;
    for (; *entry; entry++)
        descriptor = descriptor * DECIMAL + (*entry - '0');
    return descriptor > STDERR_FILENO && descriptor_has_flags(descriptor, flags) ? descriptor : -1;
}

/* By name and not by identity, since the new user may be unable to look into the folder. */
static bool take_if_ours(int folder, const char *entry, void *context)
{
    (void)folder;
    struct series *series = context;
    char target[PATH_MAX];
    int descriptor = read_entry(entry, O_RDWR, target);
    if (descriptor < 0)
        return true;
    struct own_descriptor found = {descriptor, descriptor_identity(descriptor)};
    unsigned number = 1;
    if (!strcmp(last_part(target), last_part(series->spool_path))) {
        series->spool = found;
        spool_unlock(descriptor);
    } else if (is_newest_file(series, descriptor, last_part(target), &number)) {
        series->main.held = found;
        series->number = number;
    } else {
        return true;
    }
    descriptor_keep_across_exec(descriptor, false);
    return true;
}

bool handover_take(struct series *series)
{
    if (!series->stem[0] || !spool_path(series->spool_path, &series->name) ||
        file_access(series->spool_path, F_OK) == -ENOENT)
        return false;
    folder_each(OWN_DESCRIPTORS_FOLDER, take_if_ours, series);
    return held_go_on_after_exec(series);
}

static bool take_if_log(int folder, const char *entry, void *path)
{
    (void)folder;
    char target[PATH_MAX];
    struct file_status status;
    int descriptor = read_entry(entry, MESSAGE_LOG_FLAGS, target);
    if (descriptor < 0 ||
        (file_status_at(path, &status) == 0 ? !descriptor_is(descriptor, status.identity)
                                            : strcmp(last_part(target), last_part(path)) != 0))
        return true;
    descriptor_keep_across_exec(descriptor, false);
    message_use_held_log(path, descriptor);
    return false;
}

bool handover_take_log(char *path)
{
    folder_each(OWN_DESCRIPTORS_FOLDER, take_if_log, path);
    return message_held_log().identity.inode;
}
