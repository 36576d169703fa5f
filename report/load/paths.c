#include "report/load/paths.h"

#include "base/sort.h"
#include "base/spool_format.h"
#include "base/tool_protocol.h"
#include "report/read/read.h"
#include "report/util/spooled.h"
#include "report/util/text.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { NOT_A_CHILD = -1, UNNUMBERED = -1 };

/* A file named STEM[_PID[-REPEAT]][.NNNN.heap | .NNNN.cpu]. */
struct run_file {
    const char *path;
    int64_t pid, repeat, number;
    bool is_heap;
};

typedef ARRAY(struct run_file) run_file_array;
typedef ARRAY(char *) owned_paths;

static bool take_digits(const char **text, char lead, int64_t *number)
{
    if (**text != lead || !isdigit((unsigned char)(*text)[1]))
        return false;
    *number = strtoll(*text + 1, NULL, 10);
    *text += 1 + strspn(*text + 1, DIGITS);
    return true;
}

static bool parse_run_file(const char *after_stem, struct run_file *file)
{
    *file = (struct run_file){.pid = NOT_A_CHILD, .number = UNNUMBERED};
    if (take_digits(&after_stem, '_', &file->pid))
        take_digits(&after_stem, '-', &file->repeat);
    if (!take_digits(&after_stem, '.', &file->number))
        return !*after_stem && file->pid != NOT_A_CHILD;
    file->is_heap = strcmp(after_stem, HEAP_SUFFIX) == 0;
    return file->is_heap || strcmp(after_stem, CPU_SUFFIX) == 0;
}

static int compare_run_files(const void *left, const void *right)
{
    const struct run_file *a = left, *b = right;
    if (a->is_heap != b->is_heap)
        return a->is_heap - b->is_heap;
    if (a->pid != b->pid)
        return COMPARE(a->pid, b->pid);
    return COMPARE(a->repeat, b->repeat) ?: COMPARE(a->number, b->number);
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static void add_name(const char *name, void *context)
{
    struct path_list *list = context;
    ARRAY_PUSH(&list->folder_names, key_table_intern(&list->names, name));
}

/* Keeps the listing, since the next of a thousand files is most likely in the same folder. */
static void list_folder(struct path_list *list, const char *file)
{
    size_t length = path_base_name(file) - file;
    if (list->folder && strlen(list->folder) == length && strncmp(list->folder, file, length) == 0)
        return;
    list->folder = key_table_intern_bytes(&list->names, file, length);
    list->folder_names.count = 0;
    DIR *folder = opendir(length ? list->folder : ".");
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        add_name(entry->d_name, list);
        if (text_ends_with(entry->d_name, SPOOL_SUFFIX) &&
            !spooled_add(list->folder, entry->d_name, add_name, list))
            notice("%s%s: %s; the profiles in it are left out", list->folder, entry->d_name,
                   strerror(errno));
    }
    closedir(folder);
    if (list->folder_names.count)
        qsort(list->folder_names.items, list->folder_names.count, sizeof(char *), compare_names);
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

static run_file_array find_run_files(struct path_list *list, const char *stem)
{
    run_file_array files = {0};
    const char *name = path_base_name(stem);
    const path_array *names = &list->folder_names;
    list_folder(list, stem);
    for (size_t i = first_name_from(names, name);
         i < names->count && text_starts_with(names->items[i], name); i++) {
        struct run_file file;
        bool is_repeated = i && names->items[i] == names->items[i - 1];
        if (is_repeated || !parse_run_file(names->items[i] + strlen(name), &file))
            continue;
        char *path = checked_format("%s%s", list->folder, names->items[i]);
        file.path = key_table_intern(&list->names, path);
        free(path);
        ARRAY_PUSH(&files, file);
    }
    if (files.count)
        qsort(files.items, files.count, sizeof(struct run_file), compare_run_files);
    return files;
}

static bool is_same_series(const struct run_file *a, const struct run_file *b)
{
    return a->is_heap == b->is_heap && a->pid == b->pid && a->repeat == b->repeat;
}

static bool is_newest(const run_file_array *files, const struct run_file *file)
{
    return file + 1 == files->items + files->count || !is_same_series(file, file + 1);
}

static bool has_newer_dump(const run_file_array *files, const struct run_file *file)
{
    return file->is_heap && !is_newest(files, file);
}

/* The token that the CPU profiles of one run share, interned in the list; NULL if there is none. */
static const char *run_of(struct path_list *list, const char *path)
{
    struct error error;
    struct profile *profile = path_is_regular(path) ? profile_read_file(path, &error) : NULL;
    const char *run = profile ? profile_fact(profile, "run") : NULL;
    run = run ? key_table_intern(&list->names, run) : NULL;
    profile_free(profile);
    return run;
}

/* Runs that overlap share a folder, and older versions left their children's CPU profiles. */
static bool is_of_other_run(struct path_list *list, const char *child, const char *run)
{
    const char *childs_run = run ? run_of(list, child) : NULL;
    return childs_run && childs_run != run;
}

/* The file itself, and the files of its kind that children wrote. */
static void add_file(struct path_list *list, const char *path)
{
    ARRAY_PUSH(&list->profiles, path);
    int64_t number;
    size_t prefix_length = path_split_dump_name(path, &number);
    char *stem = checked_format("%.*s", (int)(prefix_length ? prefix_length : strlen(path)), path);
    bool is_heap = prefix_length > 0;
    struct key_table *stems = is_heap ? &list->heap_stems : &list->cpu_stems;
    size_t known_stems = stems->keys.count;
    bool is_new = key_table_add(stems, stem, strlen(stem)) == known_stems;
    run_file_array files = is_new ? find_run_files(list, stem) : (run_file_array){0};
    const char *run = files.count && !is_heap ? run_of(list, path) : NULL;
    ARRAY_EACH (file, &files) {
        if (file->pid == NOT_A_CHILD || file->is_heap != is_heap || has_newer_dump(&files, file))
            continue;
        if (is_of_other_run(list, file->path, run))
            ARRAY_PUSH(&list->strangers, file->path);
        else
            ARRAY_PUSH(&list->children, file->path);
    }
    free(files.items);
    free(stem);
}

static void note_ends(struct path_list *list, const run_file_array *files)
{
    ARRAY_EACH (file, files) {
        if (file->number > 1 && (file == files->items || !is_same_series(file, file - 1)))
            key_table_intern(&list->after_gap, file->path);
        if (is_newest(files, file))
            key_table_intern(&list->newest, file->path);
    }
}

static bool add_prefix(struct path_list *list, const char *prefix, struct path_request request)
{
    run_file_array files = find_run_files(list, prefix);
    note_ends(list, &files);
    /* A first process that was killed leaves only its children's files. */
    bool only_children = true;
    ARRAY_EACH (file, &files)
        only_children &= file->pid != NOT_A_CHILD;

    ARRAY_EACH (file, &files) {
        bool wanted = file->pid == NOT_A_CHILD || request.children || only_children;
        if (has_newer_dump(&files, file) && !(wanted && request.all_dumps))
            continue;
        if (has_newer_dump(&files, file))
            key_table_intern(&list->older, file->path);
        ARRAY_PUSH(wanted ? &list->profiles : &list->children, file->path);
    }
    free(files.items);
    return files.count > 0;
}

static bool add_from_folder(struct path_list *list, const char *folder, const char *name,
                            struct path_request request)
{
    char *joined = path_within(folder, name);
    const char *path = key_table_intern(&list->names, joined);
    free(joined);
    if (!path_is_regular(path))
        return add_prefix(list, path, request);
    add_file(list, path);
    return true;
}

static bool add_run_folder(struct path_list *list, const char *folder, struct path_request request)
{
    bool has_cpu = !request.heap_only && add_from_folder(list, folder, RUN_CPU_NAME, request);
    return add_from_folder(list, folder, RUN_HEAP_NAME, request) || has_cpu;
}

bool path_list_add(struct path_list *list, const char *word, struct path_request request,
                   struct error *error)
{
    struct stat status;
    int cause = stat(word, &status) != 0 ? errno : S_ISDIR(status.st_mode) ? EISDIR : 0;
    /* HEAPPROFILE=app ./app makes the program's name a prefix too. */
    if ((cause || path_is_program(word)) && add_prefix(list, word, request))
        return true;
    if (cause == EISDIR && add_run_folder(list, word, request))
        return true;
    if (!cause || spooled_find(word)) {
        add_file(list, word);
        return true;
    }
    if (strstr(word, "://"))
        return FAIL(error, "%s: hprof never uses the network; download the profile first", word);
    return FAIL(error, "%s: %s, and there is no heap dump %s.NNNN" HEAP_SUFFIX, word,
                strerror(cause), word);
}

/* Where a file or prefix would be in each run that was moved aside. The caller frees all. */
static owned_paths earlier_places(const char *path)
{
    const char *name = path_base_name(path);
    char *shelf = checked_format("%.*s" EARLIER_FOLDER, (int)(name - path), path);
    struct dirent **runs = NULL;
    owned_paths places = {0};
    int count = *name ? scandir(shelf, &runs, NULL, alphasort) : 0;
    for (int i = 0; i < count; i++) {
        if (runs[i]->d_name[0] != '.')
            ARRAY_PUSH(&places, checked_format("%s/%s/%s", shelf, runs[i]->d_name, name));
        free(runs[i]);
    }
    free(runs);
    free(shelf);
    return places;
}

void path_list_add_earlier_runs(struct path_list *list, const char *prefix,
                                struct path_request request)
{
    owned_paths places = earlier_places(prefix);
    ARRAY_EACH (place, &places) {
        add_prefix(list, *place, request);
        free(*place);
    }
    free(places.items);
}

bool path_was_moved_aside(const char *path)
{
    bool is_there = false;
    owned_paths places = earlier_places(path);
    ARRAY_EACH (place, &places) {
        is_there = is_there || path_is_regular(*place);
        free(*place);
    }
    free(places.items);
    return is_there;
}

void path_list_resolve_children(struct path_list *list, bool take)
{
    struct key_table listed = {0};
    ARRAY_EACH (path, &list->profiles)
        key_table_intern(&listed, *path);
    size_t found = list->children.count;
    list->children.count = 0;
    for (size_t i = 0; i < found; i++) {
        const char *path = list->children.items[i];
        size_t listed_count = listed.keys.count;
        if (key_table_add(&listed, path, strlen(path)) == listed_count)
            ARRAY_PUSH(take ? &list->profiles : &list->children, path);
    }
    key_table_free(&listed);
}

void path_list_free(struct path_list *list)
{
    key_table_free(&list->cpu_stems);
    key_table_free(&list->heap_stems);
    key_table_free(&list->newest);
    key_table_free(&list->older);
    key_table_free(&list->after_gap);
    free(list->strangers.items);
    free(list->profiles.items);
    free(list->children.items);
    free(list->folder_names.items);
    key_table_free(&list->names);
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
