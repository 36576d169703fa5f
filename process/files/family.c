#include "process/files/family.h"

#include "base/compiler.h"
#include "base/holders_protocol.h"
#include "base/os/files.h"
#include "base/os/folder.h"
#include "base/sort.h"
#include "process/identity.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

struct search {
    const char *plain;          /* the name without a PID, or NULL */
    const char *before, *after; /* what stands around a PID, or NULL */
    size_t before_length;
    enum numbering numbering;
    struct own_array *found;
    bool wants_one;
};

static const char *past(const char *text, const char *start, size_t length)
{
    return text && !strncmp(text, start, length) ? text + length : NULL;
}

static bool matches(const struct search *search, const char *name, struct family_member *member)
{
    const char *rest = search->plain ? past(name, search->plain, strlen(search->plain)) : NULL;
    if (rest && name_read_number(rest, search->numbering, &member->number))
        return true;
    rest = search->before ? past(name, search->before, search->before_length) : NULL;
    rest =
        rest ? past(name_read_tag(rest, &member->tag), search->after, strlen(search->after)) : NULL;
    return rest && name_read_number(rest, search->numbering, &member->number);
}

static bool add_if_member(int folder, const char *name, void *context)
{
    (void)folder;
    const struct search *search = context;
    struct family_member member = {0};
    return !matches(search, name, &member) ||
           (own_array_append(search->found, &member, sizeof member) && !search->wants_one);
}

static const char *last_part(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static void search_beside(const char *stem, struct search *search)
{
    char folder[PATH_MAX];
    memcpy(mempcpy(folder, stem, (size_t)(last_part(stem) - stem)), ".", sizeof ".");
    folder_each(folder, add_if_member, search);
}

unsigned family_last_number(const char *stem, enum numbering numbering)
{
    struct own_array found = {0};
    search_beside(stem, &(struct search){last_part(stem), .numbering = numbering, .found = &found});
    unsigned last = 0;
    const struct family_member *members = (struct family_member *)found.data;
    for (size_t i = 0; i < found.bytes / sizeof *members; i++)
        last = members[i].number > last ? members[i].number : last;
    own_array_free(&found);
    return last;
}

bool family_path(char path[PATH_MAX], const struct family_name *name, struct name_tag tag,
                 unsigned number)
{
    char stem[PATH_MAX];
    bool fits = name_make_stem(stem, name->pattern, tag, name->run_start_ns);
    name_make_path(path, stem, name->numbering, number);
    return fits;
}

bool family_holders_path(char path[PATH_MAX], const struct family_name *name, struct name_tag tag,
                         size_t index)
{
    static const char *const suffixes[] = {HOLDERS_EXIT_SUFFIX, HOLDERS_PEAK_SUFFIX,
                                           HOLDERS_EXIT_SUFFIX HOLDERS_GRAPH_SUFFIX,
                                           HOLDERS_PEAK_SUFFIX HOLDERS_GRAPH_SUFFIX};
    if (name->numbering != NUMBERING_HEAP || index >= COUNT_OF(suffixes) ||
        !name_make_stem(path, name->pattern, tag, name->run_start_ns))
        return false;
    memcpy(path + strlen(path), suffixes[index], strlen(suffixes[index]) + 1);
    return true;
}

/* Two stems that differ only in the PID show where that stands. */
static void find_members(const struct family_name *name, struct own_array *found, bool wants_one)
{
    char plain[PATH_MAX], one[PATH_MAX], two[PATH_MAX];
    if (!name_make_stem(plain, name->pattern, (struct name_tag){0}, name->run_start_ns) ||
        !name_make_stem(one, name->pattern, (struct name_tag){.pid = 1}, name->run_start_ns) ||
        !name_make_stem(two, name->pattern, (struct name_tag){.pid = 2}, name->run_start_ns))
        return;
    const char *before = last_part(one), *pid = one;
    while (*pid && *pid == two[pid - one])
        pid++;
    if (pid < before)
        return;
    search_beside(one, &(struct search){name_has_pid(name->pattern) ? NULL : last_part(plain),
                                        before, pid + 1, (size_t)(pid - before), name->numbering,
                                        found, wants_one});
}

static bool has_same_tag(const struct family_member *a, const struct family_member *b)
{
    return a->tag.pid == b->tag.pid && a->tag.repeat == b->tag.repeat;
}

static int compare_names(const void *left, const void *right)
{
    const struct family_member *a = left, *b = right;
    return COMPARE(a->tag.pid, b->tag.pid)
               ?: COMPARE(a->tag.repeat, b->tag.repeat) ?: COMPARE(a->number, b->number);
}

static struct stamp stamp_of_newest(const struct family_name *name,
                                    const struct family_member *newest)
{
    char path[PATH_MAX];
    struct stamp stamp;
    family_path(path, name, newest->tag, newest->number);
    if (stamp_read(path, &stamp) != 0)
        return (struct stamp){.pid = newest->tag.pid, .is_live = true};
    /* Its writer may have gone on to the next number since the folder was listed. */
    family_path(path, name, newest->tag, newest->number + 1);
    stamp.is_live |= name->numbering != NUMBERING_NONE && file_access(path, F_OK) == 0;
    return stamp;
}

bool family_seems_own(const struct family_name *name)
{
    struct own_array found = {0};
    find_members(name, &found, true);
    bool is_own =
        !found.bytes || stamp_of_newest(name, (struct family_member *)found.data).run == name->run;
    own_array_free(&found);
    return is_own;
}

void family_list(struct family *family, const struct family_name *name)
{
    *family = (struct family){0};
    find_members(name, &family->array, false);
    struct family_member *members = family->members = (struct family_member *)family->array.data;
    size_t found = family->array.bytes / sizeof *members;
    sort_in_place(members, found, sizeof *members, compare_names);
    for (size_t first = 0, last = 0; last < found; last++) {
        if (last + 1 < found && has_same_tag(&members[last], &members[last + 1]))
            continue;
        struct stamp stamp = stamp_of_newest(name, &members[last]);
        bool belongs = !members[last].tag.pid || members[last].tag.pid == stamp.pid;
        for (; first <= last; first++) {
            members[first].stamp = stamp;
            if (belongs)
                members[family->count++] = members[first];
        }
    }
}

static int compare_newest_first(const void *left, const void *right)
{
    const struct family_member *a = left, *b = right;
    return COMPARE(b->stamp.modified_ns, a->stamp.modified_ns) ?: compare_names(b, a);
}

/* A process's holders go with its newest dump. */
static void remove_member(const struct family_name *name, const struct family_member *member,
                          bool is_newest)
{
    char path[PATH_MAX];
    if (family_path(path, name, member->tag, member->number))
        file_remove(path);
    for (size_t i = 0; is_newest && family_holders_path(path, name, member->tag, i); i++)
        file_remove(path);
}

void family_remove_surplus(const struct family_name *name, size_t kept)
{
    struct family family;
    family_list(&family, name);
    sort_in_place(family.members, family.count, sizeof *family.members, compare_newest_first);
    size_t ended = 0, crashed = 0;
    for (size_t i = 0; i < family.count; i++) {
        const struct family_member *member = &family.members[i];
        if (member->tag.pid && !member->stamp.is_live &&
            member->stamp.process != identity_token() &&
            ++*(member->stamp.state == STAMP_ENDED ? &ended : &crashed) > kept)
            remove_member(name, member, !i || !has_same_tag(member, member - 1));
    }
    own_array_free(&family.array);
}
