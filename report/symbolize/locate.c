#include "report/symbolize/locate.h"

#include "base/tool_protocol.h"
#include "report/util/text.h"

#include <ctype.h>
#include <dirent.h>
#include <elfutils/libdwelf.h>
#include <libdeflate.h>
#include <stdlib.h>
#include <string.h>

#define DEBUG_FOLDER "/usr/lib/debug"

enum { BUILD_ID_FOLDER_DIGITS = 2 };

typedef ARRAY(char *) path_list;

static void add_roots(struct locator *locator, const char *list)
{
    while (list && *list) {
        size_t length = strcspn(list, ":,");
        if (length > 0)
            ARRAY_PUSH(&locator->roots, checked_format("%.*s", (int)length, list));
        list += length + (list[length] != '\0');
    }
}

void locator_init(struct locator *locator, const struct symbolizer_options *options)
{
    *locator = (struct locator){.program = options->program};
    add_roots(locator, options->search_path);
    add_roots(locator, getenv("PPROF_BINARY_PATH"));
    ARRAY_PUSH(&locator->roots, checked_strdup(""));
}

void locator_free(struct locator *locator)
{
    for (size_t i = 0; i < locator->roots.count; i++)
        free(locator->roots.items[i]);
    free(locator->roots.items);
    ARRAY_EACH (path, &locator->listed_paths)
        free(*path);
    free(locator->listed_paths.items);
    key_table_free(&locator->listed_ids);
}

static void free_paths(path_list *paths)
{
    for (size_t i = 0; i < paths->count; i++)
        free(paths->items[i]);
    free(paths->items);
}

/* The folder in which the file really lies, behind any symbolic links. */
static char *real_folder(const char *path)
{
    char *real = realpath(path, NULL);
    if (!real)
        return checked_strdup(".");
    *strrchr(real, '/') = '\0';
    return real;
}

static void add_rooted(path_list *paths, const char *root, const char *path)
{
    ARRAY_PUSH(paths, checked_format("%s%s%s", root, *root && *path != '/' ? "/" : "", path));
}

static void add_build_id_paths(path_list *paths, const struct locator *locator, const char *id)
{
    if (strlen(id) <= BUILD_ID_FOLDER_DIGITS)
        return;
    char *name =
        checked_format("%.*s/%s.debug", BUILD_ID_FOLDER_DIGITS, id, id + BUILD_ID_FOLDER_DIGITS);
    for (size_t i = 0; i < locator->roots.count; i++) {
        const char *root = locator->roots.items[i];
        ARRAY_PUSH(paths, checked_format("%s" DEBUG_FOLDER "/.build-id/%s", root, name));
        if (*root) {
            ARRAY_PUSH(paths, checked_format("%s/.build-id/%s", root, name));
            ARRAY_PUSH(paths, checked_format("%s/%s", root, name));
        }
    }
    free(name);
}

static void add_binary_paths(path_list *paths, const struct locator *locator, const char *path,
                             const char *id)
{
    const char *name = path_base_name(path);
    for (size_t i = 0; i < locator->roots.count; i++) {
        const char *root = locator->roots.items[i];
        add_rooted(paths, root, path);
        if (*root && *id)
            ARRAY_PUSH(paths, checked_format("%s/%s/%s", root, id, name));
        if (*root)
            add_rooted(paths, root, name);
    }
}

/* Leaves out the place itself, also as seen through a process's root. */
static void add_copies(path_list *paths, const struct locator *locator, const char *path)
{
    ARRAY_EACH (root, &locator->roots) {
        if (!**root || text_starts_with(*root, "/proc/"))
            continue;
        add_rooted(paths, *root, path);
        add_rooted(paths, *root, path_base_name(path));
    }
}

static char *lower_case(const char *text)
{
    char *copy = checked_strdup(text ? text : "");
    for (char *letter = copy; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    return copy;
}

/* Opens the first of the paths that has this build ID. Any file has the empty one. */
static struct elf_file *open_build(const path_list *paths, const char *id, char **other_build)
{
    for (size_t i = 0; i < paths->count; i++) {
        struct elf_file *file = elf_file_open(paths->items[i]);
        if (!file)
            continue;
        if (!*id || strcmp(file->build_id, id) == 0)
            return file;
        if (other_build && !*other_build)
            *other_build = checked_strdup(file->path);
        elf_file_close(file);
    }
    return NULL;
}

static void list_file(struct locator *locator, const struct elf_file *file)
{
    uint32_t index = key_table_add(&locator->listed_ids, file->build_id, strlen(file->build_id));
    if (index == locator->listed_paths.count)
        ARRAY_PUSH(&locator->listed_paths, NULL);
    char **path = &locator->listed_paths.items[index];
    if (!*path || elf_file_has_dwarf(file)) {
        free(*path);
        *path = checked_strdup(file->path);
    }
}

static void list_folder(struct locator *locator, const char *folder)
{
    DIR *stream = opendir(folder);
    if (!stream)
        return;
    for (const struct dirent *entry; (entry = readdir(stream));) {
        char *path = checked_format("%s/%s", folder, entry->d_name);
        struct elf_file *file = elf_file_open(path);
        if (file)
            list_file(locator, file);
        elf_file_close(file);
        free(path);
    }
    closedir(stream);
}

/* A library that was unpacked or loaded from memory had a name that its original has not. */
static struct elf_file *open_under_any_name(struct locator *locator, const char *id)
{
    for (size_t i = 0; !locator->is_listed && i < locator->roots.count; i++)
        list_folder(locator, locator->roots.items[i]);
    locator->is_listed = true;
    uint32_t index = key_table_find(&locator->listed_ids, id, strlen(id));
    return index == NO_INDEX ? NULL : elf_file_open(locator->listed_paths.items[index]);
}

struct elf_file *locate_binary(struct locator *locator, const struct symbolizer_module *module,
                               char **other_build)
{
    char *id = lower_case(module->build_id);
    char *path = checked_strdup(module->path);
    bool was_deleted = text_ends_with(path, DELETED_MARK);
    if (was_deleted)
        path[strlen(path) - strlen(DELETED_MARK)] = '\0';

    path_list paths = {0};
    const char *program = locator->program;
    if (program &&
        (module->is_program || strcmp(path_base_name(program), path_base_name(path)) == 0))
        ARRAY_PUSH(&paths, checked_strdup(program));
    /* Only a build ID could show that a deleted file's successor is the same. */
    if (*id || !was_deleted)
        add_binary_paths(&paths, locator, path, id);
    else
        add_copies(&paths, locator, path);
    add_build_id_paths(&paths, locator, id);

    *other_build = NULL;
    struct elf_file *file = open_build(&paths, id, other_build);
    if (!file && *id && *path != '[')
        file = open_under_any_name(locator, id);
    free_paths(&paths);
    free(path);
    free(id);
    return file;
}

static void add_debuglink_paths(path_list *paths, const struct locator *locator,
                                const struct elf_file *binary, const char *link)
{
    char *folder = real_folder(binary->path);
    ARRAY_PUSH(paths, checked_format("%s/%s", folder, link));
    ARRAY_PUSH(paths, checked_format("%s/.debug/%s", folder, link));
    for (size_t i = 0; i < locator->roots.count; i++) {
        const char *root = locator->roots.items[i];
        ARRAY_PUSH(paths, checked_format("%s" DEBUG_FOLDER "%s/%s", root, folder, link));
        if (!*root)
            continue;
        add_rooted(paths, root, link);
        /* In a sysroot, the debug folder mirrors the paths inside that root. */
        char *real_root = realpath(root, NULL);
        if (real_root && text_starts_with(folder, real_root))
            ARRAY_PUSH(paths, checked_format("%s" DEBUG_FOLDER "%s/%s", root,
                                             folder + strlen(real_root), link));
        free(real_root);
    }
    free(folder);
}

static bool is_debug_file_of(const struct elf_file *file, const struct elf_file *binary,
                             GElf_Word link_checksum)
{
    if (*binary->build_id)
        return strcmp(file->build_id, binary->build_id) == 0;
    size_t size = 0;
    const char *bytes = elf_rawfile(file->elf, &size);
    return bytes && libdeflate_crc32(0, bytes, size) == link_checksum;
}

struct elf_file *locate_debug_file(const struct locator *locator, const struct elf_file *binary)
{
    path_list paths = {0};
    add_build_id_paths(&paths, locator, binary->build_id);
    GElf_Word checksum = 0;
    const char *link = dwelf_elf_gnu_debuglink(binary->elf, &checksum);
    if (link)
        add_debuglink_paths(&paths, locator, binary, link);
    if (*binary->build_id) {
        char *name = checked_format("%s.debug", binary->path);
        add_binary_paths(&paths, locator, name, binary->build_id);
        add_binary_paths(&paths, locator, binary->path, binary->build_id);
        free(name);
    }

    struct elf_file *best = NULL;
    for (size_t i = 0; i < paths.count && !(best && elf_file_has_dwarf(best)); i++) {
        struct elf_file *file = elf_file_open(paths.items[i]);
        if (file && is_debug_file_of(file, binary, checksum) &&
            (elf_file_has_dwarf(file) || (!best && elf_section_of_type(file->elf, SHT_SYMTAB)))) {
            elf_file_close(best);
            best = file;
        } else {
            elf_file_close(file);
        }
    }
    free_paths(&paths);
    return best;
}

struct elf_file *locate_shared_debug_file(const struct locator *locator,
                                          const struct elf_file *debug, const char **link)
{
    /* The section holds a path, a NUL and a build ID. */
    *link = NULL;
    const Elf_Data *data = elf_getdata(elf_file_section_named(debug, ".gnu_debugaltlink"), NULL);
    if (!data || !data->d_buf)
        return NULL;
    size_t id_start = strnlen(data->d_buf, data->d_size) + 1;
    if (id_start >= data->d_size)
        return NULL;
    *link = data->d_buf;
    char *id = build_id_text(*link + id_start, data->d_size - id_start);

    path_list paths = {0};
    char *folder = real_folder(debug->path);
    add_rooted(&paths, folder, **link == '/' ? path_base_name(*link) : *link);
    add_binary_paths(&paths, locator, *link, id);
    add_build_id_paths(&paths, locator, id);
    struct elf_file *file = open_build(&paths, id, NULL);
    free_paths(&paths);
    free(folder);
    free(id);
    return file;
}
