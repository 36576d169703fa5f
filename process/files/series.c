#include "process/files/series.h"

#include "base/message.h"
#include "base/numbers.h"
#include "base/os/files.h"
#include "base/os/folder.h"
#include "base/os/os.h"
#include "base/os/wait.h"
#include "base/settings.h"
#include "base/spool_format.h"
#include "process/files/earlier.h"
#include "process/identity.h"
#include "profile/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define TEMPORARY_START ".hprof-"
#define TEMPORARY_END ".tmp"
#define ABANDONED_NS (60 * NS_PER_SECOND)

enum { MAX_LINKS = 16, MAX_NAME_TRIES = 10000, TEMPORARY_NAME_TRIES = 100, FOLDER_WAIT_MS = 200 };

/* ---- Failures ---- */

/* True once for each cause. */
static bool is_news(int error)
{
    static bool reported[UCHAR_MAX + 1];
    bool *has_been = &reported[(unsigned char)-error], was_news = !*has_been;
    *has_been = true;
    return was_news;
}

static unsigned next_number(const struct series *series, const struct series_output *output)
{
    return series->number + (output == &series->ahead);
}

static void next_path(const struct series *series, const struct series_output *output,
                      char path[PATH_MAX])
{
    name_make_path(path, series->stem,
                   series->is_in_place ? NUMBERING_NONE : series->name.numbering,
                   next_number(series, output));
}

static void complain(const struct series *series, const struct series_output *output, int error)
{
    char path[PATH_MAX];
    next_path(series, output, path);
    message_print("cannot write %s: %s; the program goes on without any profile that fails so",
                  path, message_error_text(error));
}

/* ---- Names ---- */

/* With the closing slash; 0 for a bare name. */
static int folder_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash + 1 - path) : 0;
}

static void find_folder(const struct series *series, char folder[PATH_MAX])
{
    snprintf(folder, PATH_MAX, "%.*s.", folder_length(series->stem), series->stem);
}

/* The type bits of the file's mode, or -errno. */
static int type_at(const char *path)
{
    struct file_status status;
    return file_status_at(path, &status) ?: (int)status.type;
}

static bool is_special(const char *path)
{
    int type = type_at(path);
    return type > 0 && type != S_IFREG && type != S_IFDIR;
}

static bool starts_with(const char *text, const char *start)
{
    return !strncmp(text, start, strlen(start));
}

/* Nothing may be created beside /dev/stdout, and one pipe cannot carry two profiles. */
static bool is_device(const char *pattern)
{
    return (starts_with(pattern, "/dev/") || starts_with(pattern, "/proc/")) &&
           (starts_with(pattern, "/dev/std") || is_special(pattern));
}

static void take_tag(struct series *series, struct name_tag tag)
{
    series->tag = tag;
    series->number = 1;
    name_make_stem(series->stem, series->name.pattern, tag, series->name.run_start_ns);
    if (tag.pid && is_device(series->name.pattern))
        series->stem[0] = '\0';
    series->is_in_place = !tag.pid && is_special(series->stem);
}

static void take_next_tag(struct series *series)
{
    enum { FIRST_REPEAT = 2 };
    struct name_tag tag = {.pid = (unsigned)os_process_id()};
    if (series->tag.pid)
        tag.repeat = series->tag.repeat ? series->tag.repeat + 1 : FIRST_REPEAT;
    take_tag(series, tag);
}

static void begin_files(struct series *series, bool has_pid)
{
    series->is_settled = series->is_unfinished = false;
    series->main.newest[0] = series->ahead.newest[0] = '\0';
    take_tag(series, (struct name_tag){.pid = has_pid ? (unsigned)os_process_id() : 0});
}

void series_name(struct series *series, const struct family_name *name, bool is_descendant)
{
    series_release(series);
    series->name = *name;
    begin_files(series, is_descendant || name_has_pid(name->pattern));
}

void series_make_folder(const struct series *series)
{
    char folder[PATH_MAX];
    find_folder(series, folder);
    if (series->stem[0] && type_at(folder) == -ENOENT)
        file_make_folders(series->stem);
}

bool series_check(struct series *series, enum complaint complaint)
{
    char path[PATH_MAX];
    if (!series->stem[0])
        return false;
    next_path(series, &series->main, path);
    int type = type_at(path), error = type == S_IFDIR ? -EISDIR : 0;
    if (type < 0 && type != -ENOENT)
        error = type;
    if (!series->is_in_place)
        find_folder(series, path);
    error = error ?: file_access(path, W_OK);
    is_news(error);
    if (error &&
        (complaint == COMPLAIN_ALWAYS || (complaint == COMPLAIN_OF_RIGHTS && error == -EACCES)))
        complain(series, &series->main, error);
    return !error;
}

/* Before an exec, this process had the same token or, without /proc, at least the same PID. */
static bool is_own(const struct series *series, const struct stamp *stamp)
{
    return stamp->process == identity_token() ||
           (!series->tag.pid && !stamp->is_live && stamp->run == series->name.run &&
            stamp->pid == (unsigned)os_process_id());
}

/* A rename would replace a symbolic link, not the file that the user pointed it at. Only a link
 * that the kernel itself would follow counts: it distrusts others' links in /tmp. */
static void follow_links(struct series *series)
{
    char target[PATH_MAX];
    for (int links = 0; links < MAX_LINKS && type_at(series->stem) == S_IFREG; links++) {
        int length = file_read_link(series->stem, target);
        int kept = target[0] == '/' ? 0 : folder_length(series->stem);
        if (length <= 0 || kept + length + NAME_SPARE_BYTES >= PATH_MAX)
            return;
        memcpy(series->stem + kept, target, (size_t)length + 1);
    }
}

static bool remove_if_abandoned(int folder, const char *name, void *folder_path)
{
    char path[PATH_MAX];
    struct stamp stamp;
    const char *end = strrchr(name, '.');
    if (starts_with(name, TEMPORARY_START) && !strcmp(end, TEMPORARY_END) &&
        snprintf(path, sizeof path, "%s/%s", (char *)folder_path, name) < PATH_MAX &&
        stamp_read(path, &stamp) == 0 && !stamp.is_live &&
        os_clock_ns(CLOCK_REALTIME) - stamp.modified_ns > ABANDONED_NS)
        file_remove_in(folder, name);
    return true;
}

/* Runs that start together take turns, or one might move the other's first file aside. */
static int lock_folder(const char *path)
{
    int folder = descriptor_open(path, O_RDONLY | O_DIRECTORY);
    for (int ms = 0; ms < FOLDER_WAIT_MS && file_lock(folder, false) == -EWOULDBLOCK; ms++)
        os_sleep_ns(NS_PER_MS);
    return folder;
}

static void unlock_folder(int folder)
{
    if (folder >= 0)
        descriptor_close(folder);
}

static void claim_among(struct series *series, const struct family *family,
                        const struct family_name *name, bool goes_on)
{
    const struct family_member *own = NULL, *live = NULL, *last_plain = NULL;
    for (size_t i = 0; i < family->count; i++) {
        const struct family_member *member = &family->members[i];
        if (member->stamp.run == name->run && is_own(series, &member->stamp))
            own = member;
        else if (member->stamp.run != name->run && member->stamp.is_live)
            live = live ?: member;
        last_plain = member->tag.pid ? last_plain : member;
    }
    if (own) {
        if (own->tag.pid)
            take_tag(series, own->tag);
        series->number = own->number + 1;
        series->is_settled = true;
    } else if (live) {
        take_next_tag(series);
        if (live->stamp.pid && series->stem[0])
            message_print("process %u of another run still writes under that name, so this one "
                          "writes %s",
                          live->stamp.pid, series->stem);
    } else if (goes_on) {
        series->number = last_plain ? last_plain->number + 1 : 1;
        series->is_settled = true;
    } else {
        earlier_move_aside(family, name);
    }
}

/* The name that a link leads to. */
static void name_of_stem(const struct series *series, struct family_name *name)
{
    char *end = name->pattern;
    for (const char *at = series->stem; *at && end < name->pattern + PATH_MAX - 2; at++) {
        *end++ = *at;
        if (*at == '%')
            *end++ = '%';
    }
    *end = '\0';
}

/* A run that has written since ours began may only be between two of its processes. */
static bool are_others_over(const struct family *family, const struct family_name *name)
{
    for (size_t i = 0; i < family->count; i++) {
        const struct stamp *stamp = &family->members[i].stamp;
        if (stamp->run != name->run && (stamp->is_live || stamp->modified_ns > name->run_start_ns))
            return false;
    }
    return true;
}

static bool are_all_stamped(const struct family *family)
{
    size_t stamped = 0;
    while (stamped < family->count && family->members[stamped].stamp.run)
        stamped++;
    return stamped == family->count;
}

static void move_aside_if_over(const struct family_name *name, const char *folder,
                               bool needs_stamps)
{
    if (family_seems_own(name))
        return;
    int lock = lock_folder(folder);
    struct family family;
    family_list(&family, name);
    if (are_others_over(&family, name) && (!needs_stamps || are_all_stamped(&family)))
        earlier_move_aside(&family, name);
    own_array_free(&family.array);
    unlock_folder(lock);
}

/* A CPU profile has other names with HPROF_INTERVAL, and the tool would take an earlier run's for
 * this one's. Only a stamp shows that a file of such a name is a profile at all. */
static void move_other_numbering_aside(struct family_name *name, const char *folder)
{
    if (name->numbering != NUMBERING_NONE && name->numbering != NUMBERING_CPU)
        return;
    name->numbering = name->numbering == NUMBERING_NONE ? NUMBERING_CPU : NUMBERING_NONE;
    move_aside_if_over(name, folder, true);
}

void series_claim(struct series *series, bool goes_on)
{
    if (!series->stem[0] || series->is_in_place || series->tag.pid)
        return;
    struct family_name name = series->name;
    if (name.numbering == NUMBERING_NONE) {
        follow_links(series);
        name_of_stem(series, &name);
    }
    char folder[PATH_MAX];
    find_folder(series, folder);
    int lock = lock_folder(folder);
    struct family family;
    family_list(&family, &name);
    claim_among(series, &family, &name, goes_on);
    own_array_free(&family.array);
    folder_each(folder, remove_if_abandoned, folder);
    unlock_folder(lock);
    move_other_numbering_aside(&name, folder);
}

void series_claim_for_run(const struct series *series)
{
    if (!series->stem[0] || name_has_pid(series->name.pattern))
        return;
    char folder[PATH_MAX];
    find_folder(series, folder);
    struct family_name name = series->name;
    move_aside_if_over(&name, folder, false);
    move_other_numbering_aside(&name, folder);
}

static bool has_file(const struct series *series, unsigned number)
{
    char path[PATH_MAX];
    name_make_path(path, series->stem, series->name.numbering, number);
    return file_access(path, F_OK) == 0;
}

/* Finds a stem that is unused or this process's own. Thousands of children must not each list a
 * folder of thousands of files, so the first number tells, or the one that is written ahead of it,
 * unless HPROF_KEEP may have removed them. */
static void settle(struct series *series)
{
    char path[PATH_MAX];
    series->is_settled = true;
    if (series->is_in_place || series->name.numbering == NUMBERING_NONE)
        return;
    for (int tries = 0; tries < MAX_NAME_TRIES && series->stem[0]; tries++) {
        if (!settings.continuous_interval_ns && !has_file(series, series->number) &&
            !has_file(series, series->number + 1))
            return;
        unsigned last = family_last_number(series->stem, series->name.numbering);
        struct stamp stamp;
        name_make_path(path, series->stem, series->name.numbering, last);
        if (!last || (stamp_read(path, &stamp) == 0 && is_own(series, &stamp))) {
            series->number = last + 1;
            return;
        }
        take_next_tag(series);
    }
}

/* ---- Writing ---- */

static bool is_open(struct own_descriptor descriptor)
{
    return descriptor.identity.inode && descriptor_is(descriptor.number, descriptor.identity);
}

static int close_if_open(struct own_descriptor *descriptor)
{
    int error = is_open(*descriptor) ? file_close(descriptor->number) : 0;
    *descriptor = (struct own_descriptor){0};
    return error;
}

static int open_temporary(struct series *series, struct series_output *output)
{
    int descriptor = -EEXIST;
    for (int attempt = 0; attempt < TEMPORARY_NAME_TRIES && descriptor == -EEXIST; attempt++) {
        snprintf(output->temporary, PATH_MAX, "%.*s" TEMPORARY_START "%d-%d" TEMPORARY_END,
                 folder_length(series->stem), series->stem, os_thread_id(), attempt);
        descriptor = descriptor_open(output->temporary, O_RDWR | O_CREAT | O_EXCL);
    }
    if (descriptor >= 0)
        file_lock(descriptor, false);
    return descriptor;
}

static int open_output(struct series *series, struct series_output *output)
{
    output->temporary[0] = '\0';
    /* Without O_NONBLOCK, a pipe that nobody reads would hang the program. */
    if (series->is_in_place)
        return descriptor_open(series->stem, O_WRONLY | O_NONBLOCK);
    if (series_has_lost_folder(series))
        return is_open(output->held) || is_open(series->spool)
                   ? file_create_in_memory("hprof-profile")
                   : -EACCES;
    int descriptor = open_temporary(series, output);
    if (descriptor == -ENOENT && file_make_folders(series->stem) == 0)
        descriptor = open_temporary(series, output);
    return descriptor;
}

static int begin_file(struct series *series, struct series_output *output, enum stamp_state state)
{
    if (!series->is_settled)
        settle(series);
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
    return error ? error == -ENOENT : is_own(series, &stamp) || (stamp.is_empty && !stamp.is_live);
}

static int rename_into_place(struct series *series, struct series_output *output,
                             char path[PATH_MAX])
{
    for (int tries = 0; tries < MAX_NAME_TRIES && series->stem[0]; tries++) {
        next_path(series, output, path);
        int error = file_rename_to_new(output->temporary, path);
        if (error != -EEXIST)
            return error;
        if (type_at(path) == S_IFDIR || may_replace(series, output, path))
            return file_rename(output->temporary, path);
        take_next_tag(series);
    }
    return -EEXIST;
}

static int publish(struct series *series, struct series_output *output)
{
    void *pin = is_open(output->file) ? file_pin(output->file.number) : NULL;
    struct file_identity identity = output->file.identity;
    /* Network file systems report a full disk only at close. */
    int error = output->holds_newest ? 0 : close_if_open(&output->file);
    char path[PATH_MAX];
    error = error ?: rename_into_place(series, output, path);
    file_unpin(error ? pin : output->pin);
    if (error)
        return error;
    output->pin = pin;
    output->pinned = identity;
    memcpy(output->newest, path, PATH_MAX);
    close_if_open(&output->held);
    output->held = output->file;
    output->file = (struct own_descriptor){0};
    return 0;
}

static int store_in_spool(struct series *series, struct series_output *output)
{
    int spool = series->spool.number;
    int error = is_open(series->spool) ? spool_lock(spool) : -EBADF;
    if (error)
        return error;
    /* The PID may come again, and to look for it would take too long. */
    if (!series->has_spool_tag && !is_open(series->main.held)) {
        unsigned number = series->number;
        take_tag(series, (struct name_tag){(unsigned)os_process_id(), spool_serial(spool)});
        series->number = number;
    }
    char path[PATH_MAX];
    next_path(series, output, path);
    error = spool_store(spool, &output->in_spool, output->file.number, path + folder_length(path),
                        output->state);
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
    bool has_spool = is_open(series->spool) && spool_lock(spool) == 0;
    struct spool_places copy = {0};
    const char *name = series->main.newest + folder_length(series->main.newest);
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

static int store_without_folder(struct series *series, struct series_output *output)
{
    if (!is_open(output->file))
        return -EBADF;
    return is_open(output->held) ? overwrite_held(series) : store_in_spool(series, output);
}

static void remove_ahead(struct series *series)
{
    if (!series->ahead.newest[0] || series->is_overtaken)
        return;
    if (strcmp(series->ahead.newest, series->main.newest) != 0 &&
        may_replace(series, &series->main, series->ahead.newest))
        file_remove(series->ahead.newest);
    int spool = series->spool.number;
    if (series->ahead.in_spool.used.bytes && is_open(series->spool) && spool_lock(spool) == 0) {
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
    if (!error && output->temporary[0])
        error = publish(series, output);
    else if (!error && series->is_in_place)
        next_path(series, output, output->newest);
    else if (!error)
        error = store_without_folder(series, output);
    close_if_open(&output->file);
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
    uses_up_number &= series->main.temporary[0] || series->is_in_place;
    series->number += uses_up_number;
    series->is_unfinished = !uses_up_number;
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
    if (descriptor >= 0 &&
        end_file(series, &series->ahead, -write(descriptor, next_number(series, &series->ahead))))
        series->is_overtaken = true;
}

void series_mark_ended(const struct series *series)
{
    if (!series->is_in_place)
        stamp_mark_ended(series->ahead.newest[0] ? series->ahead.newest : series->main.newest);
}

bool series_remove(struct series *series, unsigned number)
{
    char path[PATH_MAX];
    struct stamp stamp;
    name_make_path(path, series->stem, series->name.numbering, number);
    return !series->is_in_place && stamp_read(path, &stamp) == 0 &&
           (!stamp.is_live || is_own(series, &stamp)) && file_remove(path) == 0;
}

void series_release(struct series *series)
{
    file_unpin(series->main.pin);
    file_unpin(series->ahead.pin);
    series->main.pin = series->ahead.pin = NULL;
    series_let_go(series);
    /* Each worker that gives up its rights opens it, and most never fork. */
    if (series->main.newest[0] && !series->is_in_place)
        spool_remove_if_empty(&series->name);
}

/* ---- Losing the folder ---- */

void series_hold(struct series *series)
{
    char folder[PATH_MAX];
    struct file_status status;
    find_folder(series, folder);
    series->main.holds_newest = is_open(series->spool);
    if (series->main.holds_newest || series->is_in_place || file_status_at(folder, &status) != 0)
        return;
    series->main.holds_newest = true;
    series->folder = status.identity;
    int spool = spool_open(&series->name);
    if (spool >= 0 && spool_path(series->spool_path, &series->name))
        series->spool = (struct own_descriptor){spool, descriptor_identity(spool)};
}

bool series_go_on_with_open_files(struct series *series)
{
    char folder[PATH_MAX];
    struct file_status status;
    find_folder(series, folder);
    if (file_status_at(folder, &status) == 0)
        series->folder = status.identity;
    if (!series_has_lost_folder(series)) {
        series_let_go(series);
        series->number = 1;
        return false;
    }
    series->is_settled = true;
    if (is_open(series->main.held)) {
        series->main.holds_newest = series->is_unfinished = true;
        next_path(series, &series->main, series->main.newest);
    }
    return true;
}

bool series_has_lost_folder(const struct series *series)
{
    char folder[PATH_MAX];
    struct file_status status;
    if (!series->main.held.identity.inode && !series->spool.identity.inode)
        return false;
    find_folder(series, folder);
    return file_status_at(folder, &status) != 0 || status.identity.inode != series->folder.inode ||
           status.identity.device != series->folder.device || file_access(folder, W_OK) != 0;
}

static void forget_spool_places(struct series *series)
{
    series->main.in_spool = series->ahead.in_spool = (struct spool_places){0};
    series->has_spool_tag = false;
}

void series_let_go(struct series *series)
{
    bool had_spool = series->spool.identity.inode;
    series->main.holds_newest = false;
    forget_spool_places(series);
    close_if_open(&series->main.held);
    close_if_open(&series->spool);
    if (had_spool)
        spool_remove_if_empty(&series->name);
}

void series_after_fork_in_child(struct series *series)
{
    series->main.pin = series->ahead.pin = NULL;
    series->main.holds_newest = false;
    forget_spool_places(series);
    close_if_open(&series->main.file);
    close_if_open(&series->ahead.file);
    close_if_open(&series->main.held);
    if (series->name.pattern[0])
        begin_files(series, true);
}
