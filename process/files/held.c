#include "process/files/held.h"

#include "base/os/call_filter.h"
#include "base/os/files.h"
#include "base/os/os.h"
#include "base/settings.h"
#include "base/spool_format.h"
#include "profile/gzip_stream.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static int store_in_spool(struct series *series, struct series_output *output)
{
    int spool = series->spool.number;
    int error = own_descriptor_is_open(series->spool) ? spool_lock(spool) : -EBADF;
    if (error)
        return error;
    /* The PID may come again, and to look for it would take too long. */
    if (!series->has_spool_tag && !own_descriptor_is_open(series->main.held)) {
        unsigned number = series->number;
        stem_take_tag(series, (struct name_tag){(unsigned)os_process_id(), spool_serial(spool)});
        series->number = number;
    }
    char path[PATH_MAX];
    stem_next_path(series, output, path);
    error = spool_store(spool, &output->in_spool, output->file.number,
                        path + stem_folder_length(path), output->state);
    if (!error)
        memcpy(output->newest, path, PATH_MAX);
    series->has_spool_tag |= !error;
    if (settings.continuous_interval_ns > 0 && output->state != STAMP_RUNNING)
        spool_remove_surplus(spool, (size_t)settings.continuous_files_kept);
    spool_unlock(spool);
    return error;
}

/* A kill or a full disk could leave half of the file, so the spool has a copy meanwhile. */
static int overwrite_held(struct series *series)
{
    int spool = series->spool.number, file = series->main.file.number,
        held = series->main.held.number;
    /* A sandbox may forbid it. The old file's end would then spoil a shorter one. */
    if (file_truncate(held, file_seek_end(held)) != 0)
        return gzip_stream_pad_file(file, file_seek_end(held)) ?: file_copy_to(file, held, 0);
    bool has_spool = own_descriptor_is_open(series->spool) && spool_lock(spool) == 0;
    struct spool_places copy = {0};
    const char *name = series->main.newest + stem_folder_length(series->main.newest);
    int64_t spool_bytes = has_spool ? file_seek_end(spool) : -1;
    int error = has_spool ? spool_store(spool, &copy, file, name, series->main.state) : 0;
    /* Without a copy, only a file that needs no new block is safe from a full disk. */
    if (spool_round_up(file_seek_end(file)) <= spool_round_up(file_seek_end(held)))
        error = 0;
    error = error ?: file_copy_to(file, held, 0) ?: file_truncate(held, file_seek_end(file));
    if (spool_bytes >= 0 && !(error && copy.used.bytes))
        file_truncate(spool, spool_bytes);
    if (has_spool)
        spool_unlock(spool);
    return error;
}

int held_store(struct series *series, struct series_output *output)
{
    if (!own_descriptor_is_open(output->file))
        return -EBADF;
    return own_descriptor_is_open(output->held) ? overwrite_held(series)
                                                : store_in_spool(series, output);
}

void held_begin(struct series *series)
{
    char folder[PATH_MAX];
    struct file_status status;
    stem_find_folder(series, folder);
    series->main.holds_newest = own_descriptor_is_open(series->spool);
    if (series->main.holds_newest || series->is_in_place || file_status_at(folder, &status) != 0)
        return;
    series->main.holds_newest = true;
    series->folder = status.identity;
    int spool = spool_open(&series->name);
    if (spool >= 0 && spool_path(series->spool_path, &series->name))
        series->spool = (struct own_descriptor){spool, descriptor_identity(spool)};
}

bool held_go_on_after_exec(struct series *series)
{
    char folder[PATH_MAX];
    struct file_status status;
    stem_find_folder(series, folder);
    if (file_status_at(folder, &status) == 0)
        series->folder = status.identity;
    if (!held_has_lost_folder(series)) {
        held_end(series);
        series->number = 1;
        return false;
    }
    series->is_settled = true;
    if (own_descriptor_is_open(series->main.held)) {
        series->main.holds_newest = series->is_unfinished = true;
        stem_next_path(series, &series->main, series->main.newest);
    }
    return true;
}

enum reach { REACH_NONE, REACH_NEW_FILES, REACH_ALL };

static enum reach find_reach(const struct series *series)
{
    char folder[PATH_MAX];
    struct file_status status;
    if (!series->main.held.identity.inode && !series->spool.identity.inode &&
        !(series->is_jailed && series->folder.inode))
        return REACH_ALL;
    stem_find_folder(series, folder);
    if (file_status_at(folder, &status) != 0 || status.identity.inode != series->folder.inode ||
        status.identity.device != series->folder.device || file_access(folder, W_OK) != 0)
        return REACH_NONE;
    return own_descriptor_is_open(series->main.held) &&
                   file_is_stuck(&status, series->main.held.number)
               ? REACH_NEW_FILES
               : REACH_ALL;
}

bool held_has_lost_folder(const struct series *series)
{
    return find_reach(series) != REACH_ALL;
}

bool held_can_add_files(const struct series *series)
{
    return find_reach(series) != REACH_NONE;
}

void held_give_to(const struct series *series, unsigned user)
{
    char folder[PATH_MAX];
    struct file_status status;
    stem_find_folder(series, folder);
    /* Filters that allow setuid often forbid fchown. */
    if (file_status_at(folder, &status) == 0 && status.is_sticky &&
        own_descriptor_is_open(series->main.held) && !os_has_call_filter())
        file_give_to(series->main.held.number, user);
}

static void close_if_removed(struct own_descriptor *descriptor)
{
    struct file_status status;
    if (own_descriptor_is_open(*descriptor) && file_status_of(descriptor->number, &status) == 0 &&
        !status.links)
        own_descriptor_close(descriptor);
}

void held_forget_removed(struct series *series)
{
    close_if_removed(&series->main.held);
    close_if_removed(&series->spool);
}

static void forget_own_files(struct series *series)
{
    series->main.in_spool = series->ahead.in_spool = (struct spool_places){0};
    series->has_spool_tag = series->main.holds_newest = false;
    own_descriptor_close(&series->main.held);
}

void held_end(struct series *series)
{
    bool had_spool = series->spool.identity.inode;
    series->is_jailed = false;
    forget_own_files(series);
    own_descriptor_close(&series->spool);
    if (had_spool)
        spool_remove_if_empty(&series->name);
}

void held_after_fork_in_child(struct series *series)
{
    forget_own_files(series);
}
