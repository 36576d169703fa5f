#include "process/files/claim.h"

#include "base/message.h"
#include "base/numbers.h"
#include "base/os/files.h"
#include "base/os/folder.h"
#include "base/os/os.h"
#include "base/os/wait.h"
#include "base/settings.h"
#include "base/tool_protocol.h"
#include "process/files/earlier.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define ABANDONED_NS (60 * NS_PER_SECOND)

enum { MAX_LINKS = 16, FOLDER_WAIT_MS = 200 };

/* A rename would replace a symbolic link, not the file that the user pointed it at. Only a link
 * that the kernel itself would follow counts: it distrusts others' links in /tmp. */
static void follow_links(struct series *series)
{
    char target[PATH_MAX];
    for (int links = 0; links < MAX_LINKS && file_type_at(series->stem) == S_IFREG; links++) {
        int length = file_read_link(series->stem, target);
        int kept = target[0] == '/' ? 0 : stem_folder_length(series->stem);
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
    if (!strncmp(name, TEMPORARY_START, strlen(TEMPORARY_START)) && !strcmp(end, TEMPORARY_END) &&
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
        if (member->stamp.run == name->run && stem_is_own(series, &member->stamp))
            own = own && member->stamp.is_kept ? own : member;
        else if (member->stamp.run != name->run && member->stamp.is_live)
            live = live ?: member;
        last_plain = member->tag.pid ? last_plain : member;
    }
    if (own) {
        if (own->tag.pid)
            stem_take_tag(series, own->tag);
        series->number = own->number + 1;
        series->is_settled = true;
    } else if (live) {
        stem_take_next_tag(series);
        if (live->stamp.pid && series->stem[0])
            message_print("process %u of another run still writes under that name, so this one "
                          "writes %s",
                          live->stamp.pid, series->stem);
    } else if (goes_on) {
        series->number = last_plain ? last_plain->number + 1 : 1;
        series->is_settled = true;
    } else {
        int error = earlier_move_aside(family, name);
        if (error)
            message_print("cannot move an earlier run's files of %s aside: %s; this run adds its "
                          "PID to that name",
                          series->stem, message_error_text(error));
    }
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

void claim_name_for_process(struct series *series, bool goes_on)
{
    if (!series->stem[0] || series->is_in_place || series->tag.pid)
        return;
    struct family_name name = series->name;
    if (name.numbering == NUMBERING_NONE) {
        follow_links(series);
        name_pattern_of_path(name.pattern, sizeof name.pattern, series->stem);
    }
    char folder[PATH_MAX];
    stem_find_folder(series, folder);
    int lock = lock_folder(folder);
    struct family family;
    family_list(&family, &name);
    claim_among(series, &family, &name, goes_on);
    own_array_free(&family.array);
    folder_each(folder, remove_if_abandoned, folder);
    unlock_folder(lock);
    move_other_numbering_aside(&name, folder);
}

void claim_name_for_run(const struct series *series)
{
    if (!series->stem[0] || name_has_pid(series->name.pattern))
        return;
    char folder[PATH_MAX];
    stem_find_folder(series, folder);
    struct family_name name = series->name;
    move_aside_if_over(&name, folder, false);
    move_other_numbering_aside(&name, folder);
}

/* The length of a rank's part of a name, if the text starts with one. */
static size_t rank_length(const char *text)
{
    static const char *const infixes[] = {RANK_INFIX, TASK_INFIX};
    for (size_t i = 0; i < COUNT_OF(infixes); i++) {
        size_t length = strlen(infixes[i]);
        if (!strncmp(text, infixes[i], length))
            return length + strspn(text + length, "0123456789");
    }
    return 0;
}

struct ranks {
    struct family_name plain;
    char folder[PATH_MAX];
};

static bool move_aside_if_rank(int folder, const char *file, void *context)
{
    (void)folder;
    const struct ranks *ranks = context;
    const char *start = ranks->plain.pattern + stem_folder_length(ranks->plain.pattern);
    const char *rest = strncmp(file, start, strlen(start)) ? "" : file + strlen(start);
    struct family_name name = ranks->plain;
    if (rank_length(rest) && snprintf(name.pattern, PATH_MAX, "%s%.*s", ranks->plain.pattern,
                                      (int)rank_length(rest), rest) < PATH_MAX)
        move_aside_if_over(&name, ranks->folder, true);
    return true;
}

static bool has_live_stranger(const struct family_name *name)
{
    struct family family;
    family_list(&family, name);
    bool is_over = are_others_over(&family, name);
    own_array_free(&family.array);
    return !is_over;
}

void claim_all_names(struct series *series)
{
    if (!series->name.is_of_hprof_run || !series->stem[0] || series->is_in_place)
        return;
    if (series->tag.pid)
        claim_name_for_run(series);
    if (series->name.has_peers)
        return;
    struct ranks ranks = {.plain = series->name};
    stem_find_folder(series, ranks.folder);
    /* Slurm calls a batch script its task 0. */
    char *end = strrchr(ranks.plain.pattern, '.');
    bool is_task = end && rank_length(end) && !end[rank_length(end)];
    if (is_task)
        *end = '\0';
    if (has_live_stranger(&ranks.plain) || (is_task && has_live_stranger(&series->name)))
        return;
    if (is_task)
        move_aside_if_over(&ranks.plain, ranks.folder, true);
    folder_each(ranks.folder, move_aside_if_rank, &ranks);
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
void claim_settle(struct series *series)
{
    char path[PATH_MAX];
    series->is_settled = true;
    if (series->is_in_place || series->name.numbering == NUMBERING_NONE)
        return;
    for (int tries = 0; tries < STEM_MAX_TRIES && series->stem[0]; tries++) {
        if (!settings.continuous_interval_ns && !has_file(series, series->number) &&
            !has_file(series, series->number + 1))
            return;
        unsigned last = family_last_number(series->stem, series->name.numbering);
        struct stamp stamp;
        name_make_path(path, series->stem, series->name.numbering, last);
        if (!last || (stamp_read(path, &stamp) == 0 && stem_is_own(series, &stamp))) {
            series->number = last + 1;
            return;
        }
        stem_take_next_tag(series);
    }
}
