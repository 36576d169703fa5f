#include "report/load/paths.h"

#include "report/util/text.h"

#include <ctype.h>
#include <dirent.h>
#include <elf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define DIGITS "0123456789"
#define HEAP_SUFFIX ".heap"
#define CPU_SUFFIX ".cpu"
enum { NOT_A_CHILD = -1, UNNUMBERED = -1 };

/* A file named STEM[_PID][.NNNN.heap | .NNNN.cpu]. */
struct relative {
    const char *path;
    int64_t pid, number;
    bool is_heap;
};

typedef ARRAY(struct relative) relative_array;

static bool take_digits(const char **text, char lead, int64_t *number)
{
    if (**text != lead || !isdigit((unsigned char)(*text)[1]))
        return false;
    *number = strtoll(*text + 1, NULL, 10);
    *text += 1 + strspn(*text + 1, DIGITS);
    return true;
}

static bool parse_relative(const char *after_stem, struct relative *relative)
{
    *relative = (struct relative){.pid = NOT_A_CHILD, .number = UNNUMBERED};
    take_digits(&after_stem, '_', &relative->pid);
    if (!take_digits(&after_stem, '.', &relative->number))
        return !*after_stem && relative->pid != NOT_A_CHILD;
    relative->is_heap = strcmp(after_stem, HEAP_SUFFIX) == 0;
    return relative->is_heap || strcmp(after_stem, CPU_SUFFIX) == 0;
}

static int compare_relatives(const void *left, const void *right)
{
    const struct relative *a = left, *b = right;
    if (a->is_heap != b->is_heap)
        return a->is_heap - b->is_heap;
    if (a->pid != b->pid)
        return a->pid < b->pid ? -1 : 1;
    return (a->number > b->number) - (a->number < b->number);
}

static relative_array find_relatives(struct path_list *list, const char *stem)
{
    relative_array relatives = {0};
    const char *name = path_base_name(stem);
    char *folder_path = checked_format("%.*s.", (int)(name - stem), stem);
    DIR *folder = opendir(folder_path);
    free(folder_path);
    if (!folder)
        return relatives;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        struct relative relative;
        if (!text_starts_with(entry->d_name, name) ||
            !parse_relative(entry->d_name + strlen(name), &relative))
            continue;
        char *path = checked_format("%s%s", stem, entry->d_name + strlen(name));
        relative.path = arena_copy(&list->strings, path, strlen(path));
        free(path);
        ARRAY_PUSH(&relatives, relative);
    }
    closedir(folder);
    if (relatives.count)
        qsort(relatives.items, relatives.count, sizeof(struct relative), compare_relatives);
    return relatives;
}

static bool has_newer_dump(const relative_array *relatives, const struct relative *relative)
{
    return relative->is_heap && relative + 1 < relatives->items + relatives->count &&
           relative[1].pid == relative->pid;
}

/* The file itself, and the files of its kind that children wrote. */
static void add_file(struct path_list *list, const char *path, struct path_request request)
{
    ARRAY_PUSH(&list->profiles, path);
    int64_t number;
    size_t prefix_length = path_split_dump_name(path, &number);
    char *stem = checked_format("%.*s", (int)(prefix_length ? prefix_length : strlen(path)), path);
    relative_array relatives = find_relatives(list, stem);
    ARRAY_EACH (relative, &relatives)
        if (relative->pid != NOT_A_CHILD && relative->is_heap == (prefix_length > 0) &&
            !has_newer_dump(&relatives, relative))
            ARRAY_PUSH(request.children ? &list->profiles : &list->children_left_out,
                       relative->path);
    free(relatives.items);
    free(stem);
}

static bool add_prefix(struct path_list *list, const char *prefix, struct path_request request)
{
    relative_array relatives = find_relatives(list, prefix);
    /* A first process that was killed leaves only its children's files. */
    bool only_children = true;
    ARRAY_EACH (relative, &relatives)
        only_children &= relative->pid != NOT_A_CHILD;

    ARRAY_EACH (relative, &relatives) {
        bool wanted = relative->pid == NOT_A_CHILD || request.children || only_children;
        if (has_newer_dump(&relatives, relative) && !(wanted && request.all_dumps))
            continue;
        ARRAY_PUSH(wanted ? &list->profiles : &list->children_left_out, relative->path);
    }
    free(relatives.items);
    return relatives.count > 0;
}

bool path_list_add(struct path_list *list, const char *word, struct path_request request,
                   struct error *error)
{
    struct stat status;
    int cause = stat(word, &status) != 0 ? errno : S_ISDIR(status.st_mode) ? EISDIR : 0;
    /* HEAPPROFILE=app ./app makes the program's name a prefix too. */
    if ((cause || path_is_program(word)) && add_prefix(list, word, request))
        return true;
    if (!cause) {
        add_file(list, word, request);
        return true;
    }
    if (strstr(word, "://"))
        return FAIL(error, "%s: hprof never uses the network; download the profile first", word);
    return FAIL(error, "%s: %s, and there is no heap dump %s.NNNN" HEAP_SUFFIX, word,
                strerror(cause), word);
}

void path_list_free(struct path_list *list)
{
    free(list->profiles.items);
    free(list->children_left_out.items);
    arena_free(&list->strings);
}

bool path_is_program(const char *path)
{
    struct stat status;
    /* Reading from a pipe would take bytes that the profile's reader needs. */
    FILE *file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "rbe") : NULL;
    if (!file)
        return false;
    char magic[SELFMAG];
    bool is_elf = fread(magic, SELFMAG, 1, file) == 1 && memcmp(magic, ELFMAG, SELFMAG) == 0;
    fclose(file);
    return is_elf;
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
