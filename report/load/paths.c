#include "report/load/paths.h"

#include "base/tool_protocol.h"
#include "report/load/earlier_runs.h"
#include "report/load/other_runs.h"
#include "report/util/spooled.h"
#include "report/util/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static bool has_newer_dump(const run_file_array *files, const struct run_file *file)
{
    return file->is_heap && !run_file_is_newest(files, file);
}

static void leave_out(struct path_list *list, const struct run_file *file)
{
    ARRAY_PUSH(file->is_of_other_run ? &list->strangers : &list->children, file->path);
    list->has_strange_ranks |= file->is_of_other_run && file->rank >= 0;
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
    run_file_array files = is_new ? run_files_find(&list->folder, stem) : (run_file_array){0};
    other_runs_mark(&files, is_heap, path);
    ARRAY_EACH (file, &files) {
        if (run_file_is_childs(file) && file->is_heap == is_heap && !has_newer_dump(&files, file))
            leave_out(list, file);
    }
    free(files.items);
    free(stem);
}

static void note_ends(struct path_list *list, const run_file_array *files)
{
    ARRAY_EACH (file, files) {
        if (file->number > 1 && (file == files->items || !run_file_is_same_series(file, file - 1)))
            key_table_intern(&list->after_gap, file->path);
        if (run_file_is_newest(files, file))
            key_table_intern(&list->newest, file->path);
    }
}

static bool add_prefix(struct path_list *list, const char *prefix, struct path_request request)
{
    run_file_array files = run_files_find(&list->folder, prefix);
    note_ends(list, &files);
    /* A first process that was killed leaves only its children's files. */
    bool only_children = true;
    ARRAY_EACH (file, &files)
        only_children &= run_file_is_childs(file);
    other_runs_mark(&files, false, NULL);
    other_runs_mark(&files, true, NULL);

    ARRAY_EACH (file, &files) {
        bool wanted = !file->is_of_other_run &&
                      (!run_file_is_childs(file) || request.children || only_children);
        if (has_newer_dump(&files, file) && !(wanted && request.all_dumps))
            continue;
        if (has_newer_dump(&files, file))
            key_table_intern(&list->older, file->path);
        if (wanted)
            ARRAY_PUSH(&list->profiles, file->path);
        else
            leave_out(list, file);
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

void path_list_add_earlier_runs(struct path_list *list, const char *prefix,
                                struct path_request request)
{
    const char *name = path_base_name(prefix);
    struct earlier_runs runs = {0};
    if (*name)
        earlier_runs_find(&runs, prefix);
    ARRAY_EACH (run, &runs.paths) {
        char *place = path_within(*run, name);
        add_prefix(list, place, request);
        free(place);
    }
    earlier_runs_free(&runs);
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
    run_folder_free(&list->folder);
    key_table_free(&list->names);
}
