#include "profile/output_name.h"

#include "base/os/descriptor.h"
#include "base/os/folder.h"
#include "base/os/os.h"
#include "profile/output_file.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

enum { MIN_DIGITS = 4, MAX_DIGITS = 9, GZIP_HEADER_BYTES = 10 };

struct member {
    int folder;
    const char *name;
    unsigned child; /* the PID of PREFIX_PID.NNNN, else 0 */
    unsigned number;
};

typedef void member_visitor(const struct member *member, unsigned *value);

void output_name_numbered(char path[PATH_MAX], const char *prefix, unsigned number,
                          const char *suffix)
{
    if (output_file_is_special(prefix))
        snprintf(path, PATH_MAX, "%s", prefix);
    else
        snprintf(path, PATH_MAX, "%s.%0*u%s", prefix, MIN_DIGITS, number, suffix);
}

/* Returns what follows the number, or NULL. */
static const char *read_number(const char *text, size_t min_digits, unsigned *number)
{
    size_t digits = strspn(text, "0123456789");
    if (digits < min_digits || digits > MAX_DIGITS)
        return NULL;
    for (*number = 0; digits--; text++)
        *number = *number * 10 + (unsigned)(*text - '0');
    return text;
}

static bool match(struct member *member, const char *stem, const char *suffix)
{
    if (strncmp(member->name, stem, strlen(stem)) != 0)
        return false;
    const char *rest = member->name + strlen(stem);
    if (*rest == '_' && (!(rest = read_number(rest + 1, 1, &member->child)) || !member->child))
        return false;
    if (*rest != '.')
        return false;
    rest = read_number(rest + 1, MIN_DIGITS, &member->number);
    return rest && !strcmp(rest, suffix);
}

struct search {
    const char *stem, *suffix;
    member_visitor *visit;
    unsigned *value;
};

static bool visit_if_member(int folder, const char *name, void *context)
{
    const struct search *search = context;
    struct member member = {.folder = folder, .name = name};
    if (match(&member, search->stem, search->suffix))
        search->visit(&member, search->value);
    return true;
}

static void each_member(const char *prefix, const char *suffix, member_visitor *visit,
                        unsigned *value)
{
    const char *slash = strrchr(prefix, '/'), *stem = slash ? slash + 1 : prefix;
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s.", (int)(stem - prefix), prefix);
    folder_each(folder, visit_if_member, &(struct search){stem, suffix, visit, value});
}

static void note_highest(const struct member *member, unsigned *highest)
{
    if (!member->child && member->number > *highest)
        *highest = member->number;
}

unsigned output_name_last_number(const char *prefix, const char *suffix)
{
    unsigned highest = 0;
    each_member(prefix, suffix, note_highest, &highest);
    return highest;
}

static void remove_up_to(const struct member *member, unsigned *last)
{
    if (!member->child && member->number <= *last)
        OS_CALL(SYS_unlinkat, member->folder, member->name, 0);
}

void output_name_keep_newest(const char *prefix, const char *suffix, unsigned kept)
{
    unsigned highest = output_name_last_number(prefix, suffix);
    if (highest > kept)
        each_member(prefix, suffix, remove_up_to, &(unsigned){highest - kept});
}

/* The name cannot tell: run_2.0001.heap may be from HEAPPROFILE=run_2, not from a child of "run".
 */
static bool was_written_by_child(const struct member *member)
{
    int file = (int)OS_CALL(SYS_openat, member->folder, member->name,
                            O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW);
    if (file < 0)
        return false;
    char expected[sizeof WRITER_COMMENT + MAX_DIGITS + 1], found[sizeof expected] = "";
    snprintf(expected, sizeof expected, WRITER_COMMENT "%u", member->child);
    OS_CALL(SYS_pread64, file, found, sizeof found - 1, GZIP_HEADER_BYTES);
    descriptor_close(file);
    return !strcmp(found, expected);
}

static void remove_old(const struct member *member, unsigned *unused)
{
    (void)unused;
    if (!member->child || was_written_by_child(member))
        OS_CALL(SYS_unlinkat, member->folder, member->name, 0);
}

void output_name_remove_old_dumps(const char *prefix)
{
    each_member(prefix, HEAP_SUFFIX, remove_old, NULL);
}
