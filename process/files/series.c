#include "process/files/series.h"

#include "base/message.h"
#include "base/os/files.h"
#include "base/os/os.h"
#include "process/files/claim.h"
#include "process/files/held.h"
#include "profile/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { TEMPORARY_NAME_TRIES = 100 };

/* True once for each cause. */
static bool is_news(int error)
{
    static bool reported[UCHAR_MAX + 1];
    bool *has_been = &reported[(unsigned char)-error], was_news = !*has_been;
    *has_been = true;
    return was_news;
}

static void complain(const struct series *series, const struct series_output *output, int error)
{
    char path[PATH_MAX];
    stem_next_path(series, output, path);
    message_insist();
    message_print("cannot write %s: %s; the program goes on without any profile that fails so",
                  path, message_error_text(error));
}

void series_name(struct series *series, const struct family_name *name, bool is_descendant)
{
    series_release(series);
    series->name = *name;
    stem_begin_files(series, is_descendant || name_has_pid(name->pattern));
}

void series_make_folder(const struct series *series)
{
    char folder[PATH_MAX];
    stem_find_folder(series, folder);
    if (series->stem[0] && file_type_at(folder) == -ENOENT)
        file_make_folders(series->stem);
}

bool series_check(struct series *series, enum complaint complaint)
{
    char path[PATH_MAX];
    if (!series->stem[0])
        return false;
    stem_next_path(series, &series->main, path);
    int type = file_type_at(path), error = type == S_IFDIR ? -EISDIR : 0;
    if (type < 0 && type != -ENOENT)
        error = type;
    if (!series->is_in_place)
        stem_find_folder(series, path);
    error = error ?: file_access(path, W_OK);
    is_news(error);
    if (error &&
        (complaint == COMPLAIN_ALWAYS || (complaint == COMPLAIN_OF_RIGHTS && error == -EACCES)))
        complain(series, &series->main, error);
    return !error;
}

static int open_temporary(struct series *series, struct series_output *output)
{
    int descriptor = -EEXIST;
    for (int attempt = 0; attempt < TEMPORARY_NAME_TRIES && descriptor == -EEXIST; attempt++) {
        snprintf(output->temporary, PATH_MAX, "%.*s" TEMPORARY_START "%d-%d" TEMPORARY_END,
                 stem_folder_length(series->stem), series->stem, os_thread_id(), attempt);
        descriptor = descriptor_open(output->temporary, O_RDWR | O_CREAT | O_EXCL);
    }
    if (descriptor >= 0)
        file_lock(descriptor, false);
    return descriptor;
}

/* A chroot has no folder for temporary files, and a sandbox may forbid files in memory. */
static int open_scratch_file(void)
{
    int descriptor = file_create_in_memory("hprof-profile");
    return descriptor < 0 ? file_create_nameless() : descriptor;
}

static int open_output(struct series *series, struct series_output *output)
{
    output->temporary[0] = '\0';
    /* Without O_NONBLOCK, a pipe that nobody reads would hang the program. */
    if (series->is_in_place)
        return descriptor_open(series->stem, O_WRONLY | O_NONBLOCK);
    /* The folder may seem within reach and not be, as under setfsuid. */
    int descriptor = held_has_lost_folder(series) ? -EACCES : open_temporary(series, output);
    if (descriptor == -ENOENT && file_make_folders(series->stem) == 0)
        descriptor = open_temporary(series, output);
    if (descriptor != -EACCES ||
        !(own_descriptor_is_open(output->held) || own_descriptor_is_open(series->spool)))
        return descriptor;
    output->temporary[0] = '\0';
    return open_scratch_file();
}

static int begin_file(struct series *series, struct series_output *output, enum stamp_state state)
{
    held_forget_removed(series);
    if (!series->is_settled)
        claim_settle(series);
    if (!series->stem[0])
        return -1;
    output->state = state;
    stamp_format(output->stamp, series->name.run, state);
    int descriptor = open_output(series, output);
    if (descriptor < 0) {
        if (is_news(descriptor))
            complain(series, output, descriptor);
        return -1;
    }
    output->file = (struct own_descriptor){descriptor, descriptor_identity(descriptor)};
    profile_writer_set_stamp(output->stamp);
    return descriptor;
}

int series_open(struct series *series, enum stamp_state state)
{
    series->is_overtaken = false;
    return begin_file(series, &series->main, state);
}

static bool may_replace(const struct series *series, const struct series_output *output,
                        const char *path)
{
    struct file_status status;
    /* A process that is out of descriptors cannot read a stamp. */
    if (output->pin && file_status_at(path, &status) == 0 &&
        status.identity.inode == output->pinned.inode)
        return true;
    struct stamp stamp;
    int error = stamp_read(path, &stamp);
    /* A link that leads nowhere is no one's profile. */
    return error ? error == -ENOENT
                 : stem_is_own(series, &stamp) || (stamp.is_empty && !stamp.is_live);
}

/* The file of this process's last program gets the kind of name that a child's has. */
static bool move_aside_if_kept(const struct series *series, const char *path)
{
    struct stamp stamp;
    if (series->main.newest[0] || stamp_read(path, &stamp) != 0 || !stamp.is_kept)
        return true;
    char other[PATH_MAX];
    struct name_tag tag = series->tag;
    int error = -EEXIST;
    for (int tries = 0; tries < STEM_MAX_TRIES && error == -EEXIST; tries++) {
        tag = stem_tag_after(tag);
        name_make_stem(other, series->name.pattern, tag, series->name.run_start_ns);
        error = file_rename_to_new(path, other);
    }
    if (!error && !series->tag.pid)
        message_print("the CPU profile from before process %d's exec is kept as %s",
                      os_process_id(), other);
    return !error;
}

static int rename_into_place(struct series *series, struct series_output *output,
                             char path[PATH_MAX])
{
    for (int tries = 0; tries < STEM_MAX_TRIES && series->stem[0]; tries++) {
        stem_next_path(series, output, path);
        int error = file_rename_to_new(output->temporary, path);
        if (error != -EEXIST)
            return error;
        if (file_type_at(path) == S_IFDIR)
            return -EISDIR;
        if (may_replace(series, output, path) && move_aside_if_kept(series, path)) {
            /* A sticky folder protects what was written as another user. An earlier program's file
             * can stay, but beside a checkpoint of this one's, the work would count twice. */
            error = file_rename(output->temporary, path);
            if (error != -EPERM || series->main.newest[0])
                return error;
        }
        stem_take_next_tag(series);
    }
    return -EEXIST;
}

static int publish(struct series *series, struct series_output *output)
{
    void *pin = own_descriptor_is_open(output->file) ? file_pin(output->file.number) : NULL;
    struct file_identity identity = output->file.identity;
    /* Network file systems report a full disk only at close. */
    int error = output->holds_newest ? 0 : own_descriptor_close(&output->file);
    char path[PATH_MAX];
    error = error ?: rename_into_place(series, output, path);
    file_unpin(error ? pin : output->pin);
    if (error)
        return error;
    output->pin = pin;
    output->pinned = identity;
    memcpy(output->newest, path, PATH_MAX);
    own_descriptor_close(&output->held);
    output->held = output->file;
    output->file = (struct own_descriptor){0};
    return 0;
}

static void remove_ahead(struct series *series)
{
    if (!series->ahead.newest[0] || series->is_overtaken)
        return;
    if (strcmp(series->ahead.newest, series->main.newest) != 0 &&
        may_replace(series, &series->main, series->ahead.newest))
        file_remove(series->ahead.newest);
    int spool = series->spool.number;
    if (series->ahead.in_spool.used.bytes && own_descriptor_is_open(series->spool) &&
        spool_lock(spool) == 0) {
        spool_remove(spool, &series->ahead.in_spool);
        spool_unlock(spool);
    }
    series->ahead.newest[0] = '\0';
    file_unpin(series->ahead.pin);
    series->ahead.pin = NULL;
}

/* `error` is 0 or -errno. */
static bool end_file(struct series *series, struct series_output *output, int error)
{
    if (!error && output->temporary[0]) {
        error = publish(series, output);
        if (error == -EPERM && own_descriptor_is_open(output->held)) {
            file_remove(output->temporary);
            output->temporary[0] = '\0';
            error = held_store(series, output);
        }
    } else if (!error && series->is_in_place) {
        stem_next_path(series, output, output->newest);
    } else if (!error) {
        error = held_store(series, output);
    }
    own_descriptor_close(&output->file);
    if (error && output->temporary[0])
        file_remove(output->temporary);
    if (error && is_news(error))
        complain(series, output, error);
    return !error;
}

bool series_commit(struct series *series, int error, bool uses_up_number)
{
    if (!end_file(series, &series->main, -error))
        return false;
    /* Without the folder, each file replaces the last. */
    bool is_in_held_file = !series->main.temporary[0] && !series->is_in_place;
    uses_up_number = uses_up_number && (!is_in_held_file || held_can_add_files(series));
    if (uses_up_number && is_in_held_file)
        own_descriptor_close(&series->main.held);
    series->number += uses_up_number;
    series->is_unfinished = !uses_up_number;
    series->is_kept = false;
    remove_ahead(series);
    return true;
}

bool series_can_write_ahead(const struct series *series)
{
    return !series->is_in_place &&
           (!series->main.held.identity.inode || series->spool.identity.inode);
}

void series_write_ahead(struct series *series, int (*write)(int descriptor, unsigned number))
{
    int descriptor = begin_file(series, &series->ahead, STAMP_RUNNING);
    if (descriptor >= 0 && end_file(series, &series->ahead,
                                    -write(descriptor, stem_next_number(series, &series->ahead))))
        series->is_overtaken = true;
}

void series_mark(const struct series *series, enum stamp_state state)
{
    if (!series->ahead.newest[0] && own_descriptor_is_open(series->main.held))
        stamp_mark_open(series->main.held.number, state);
    else if (!series->is_in_place)
        stamp_mark(series->ahead.newest[0] ? series->ahead.newest : series->main.newest, state);
}

void series_keep_past_exec(struct series *series)
{
    /* A finished file with a number is safe anyway. */
    series->is_kept = series->is_unfinished;
    if (series->name.numbering == NUMBERING_NONE)
        series_mark(series, STAMP_KEPT);
}

bool series_remove(struct series *series, unsigned number)
{
    char path[PATH_MAX];
    struct stamp stamp;
    name_make_path(path, series->stem, series->name.numbering, number);
    return !series->is_in_place && stamp_read(path, &stamp) == 0 &&
           (!stamp.is_live || stem_is_own(series, &stamp)) && file_remove(path) == 0;
}

void series_release(struct series *series)
{
    file_unpin(series->main.pin);
    file_unpin(series->ahead.pin);
    series->main.pin = series->ahead.pin = NULL;
    held_end(series);
    /* Each worker that gives up its rights opens it, and most never fork. */
    if (series->main.newest[0] && !series->is_in_place)
        spool_remove_if_empty(&series->name);
}

void series_after_fork_in_child(struct series *series)
{
    series->main.pin = series->ahead.pin = NULL;
    own_descriptor_close(&series->main.file);
    own_descriptor_close(&series->ahead.file);
    held_after_fork_in_child(series);
    if (series->name.pattern[0])
        stem_begin_files(series, true);
}
