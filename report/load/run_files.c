#include "report/load/run_files.h"

#include "base/sort.h"
#include "base/spool_format.h"
#include "base/tool_protocol.h"
#include "report/load/stamp.h"
#include "report/util/error.h"
#include "report/util/spooled.h"
#include "report/util/text.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { NOT_A_CHILD = -1, NO_RANK = -1, UNNUMBERED = -1 };

static bool take_digits(const char **text, char lead, int64_t *number)
{
    if (**text != lead || !isdigit((unsigned char)(*text)[1]))
        return false;
    *number = strtoll(*text + 1, NULL, 10);
    *text += 1 + strspn(*text + 1, DIGITS);
    return true;
}

static void take_rank(const char **text, const char *infix, int64_t *rank)
{
    const char *dash = text_starts_with(*text, infix) ? *text + strlen(infix) - 1 : "";
    if (take_digits(&dash, '-', rank))
        *text = dash;
}

bool run_file_is_childs(const struct run_file *file)
{
    return file->pid != NOT_A_CHILD || file->rank != NO_RANK;
}

static bool parse_run_file(const char *after_stem, struct run_file *file)
{
    *file = (struct run_file){.rank = NO_RANK, .pid = NOT_A_CHILD, .number = UNNUMBERED};
    take_rank(&after_stem, RANK_INFIX, &file->rank);
    take_rank(&after_stem, TASK_INFIX, &file->rank);
    if (take_digits(&after_stem, '_', &file->pid))
        take_digits(&after_stem, '-', &file->repeat);
    if (!take_digits(&after_stem, '.', &file->number))
        return !*after_stem && run_file_is_childs(file);
    file->is_heap = strcmp(after_stem, HEAP_SUFFIX) == 0;
    return file->is_heap || strcmp(after_stem, CPU_SUFFIX) == 0;
}

static int compare_run_files(const void *left, const void *right)
{
    const struct run_file *a = left, *b = right;
    if (a->is_heap != b->is_heap)
        return a->is_heap - b->is_heap;
    return COMPARE(a->rank, b->rank) ?: COMPARE(a->pid, b->pid) ?: COMPARE(a->repeat, b->repeat) ?: COMPARE(a->number, b->number);
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static void add_name(const char *name, void *context)
{
    struct run_folder *folder = context;
    ARRAY_PUSH(&folder->entries, key_table_intern(&folder->names, name));
}

/* Keeps the listing, since the next of a thousand files is most likely in the same folder. */
static void list_folder(struct run_folder *folder, const char *file)
{
    size_t length = path_base_name(file) - file;
    if (folder->path && strlen(folder->path) == length && strncmp(folder->path, file, length) == 0)
        return;
    folder->path = key_table_intern_bytes(&folder->names, file, length);
    folder->entries.count = 0;
    DIR *stream = opendir(length ? folder->path : ".");
    if (!stream)
        return;
    for (const struct dirent *entry; (entry = readdir(stream));) {
        add_name(entry->d_name, folder);
        if (text_ends_with(entry->d_name, SPOOL_SUFFIX) &&
            !spooled_add(folder->path, entry->d_name, add_name, folder))
            notice("%s%s: %s; the profiles in it are left out", folder->path, entry->d_name,
                   strerror(errno));
    }
    closedir(stream);
    if (folder->entries.count)
        qsort(folder->entries.items, folder->entries.count, sizeof(char *), compare_names);
}

static size_t first_name_from(const path_array *names, const char *name)
{
    size_t first = 0;
    for (size_t end = names->count; first < end;) {
        size_t middle = (first + end) / 2;
        if (strcmp(names->items[middle], name) < 0)
            first = middle + 1;
        else
            end = middle;
    }
    return first;
}

/* In a spool, each program of a process has a name of its own, but only the last has a heap. */
static void join_programs(run_file_array *files)
{
    for (size_t i = 1; i < files->count; i++) {
        struct run_file *file = &files->items[i], *before = file - 1;
        if (!before->is_heap || file->pid != before->pid || file->repeat == before->repeat ||
            !spooled_find(file->path))
            continue;
        uint64_t writer = stamp_writer_of(file->path);
        if (writer && writer == stamp_writer_of(before->path))
            file->repeat = before->repeat;
    }
}

run_file_array run_files_find(struct run_folder *folder, const char *stem)
{
    run_file_array files = {0};
    const char *name = path_base_name(stem);
    const path_array *names = &folder->entries;
    list_folder(folder, stem);
    for (size_t i = first_name_from(names, name);
         i < names->count && text_starts_with(names->items[i], name); i++) {
        struct run_file file;
        bool is_repeated = i && names->items[i] == names->items[i - 1];
        if (is_repeated || !parse_run_file(names->items[i] + strlen(name), &file))
            continue;
        char *path = checked_format("%s%s", folder->path, names->items[i]);
        file.path = key_table_intern(&folder->names, path);
        free(path);
        ARRAY_PUSH(&files, file);
    }
    if (files.count)
        qsort(files.items, files.count, sizeof(struct run_file), compare_run_files);
    join_programs(&files);
    return files;
}

bool run_file_is_same_series(const struct run_file *a, const struct run_file *b)
{
    return a->is_heap == b->is_heap && a->rank == b->rank && a->pid == b->pid &&
           a->repeat == b->repeat;
}

bool run_file_is_newest(const run_file_array *files, const struct run_file *file)
{
    return file + 1 == files->items + files->count || !run_file_is_same_series(file, file + 1);
}

void run_folder_free(struct run_folder *folder)
{
    free(folder->entries.items);
    key_table_free(&folder->names);
}

size_t path_split_dump_name(const char *path, int64_t *number)
{
    if (!text_ends_with(path, HEAP_SUFFIX))
        return 0;
    const char *dot = memrchr(path, '.', strlen(path) - strlen(HEAP_SUFFIX));
    /* jemalloc's last part says what caused the dump, with a count unless it is the final one. */
    if (dot && strchr("fimu", dot[1]) && dot[2 + strspn(dot + 2, DIGITS)] == '.')
        dot = memrchr(path, '.', dot - path);
    const char *rest = dot;
    return dot && take_digits(&rest, '.', number) && *rest == '.' ? dot - path : 0;
}
