#include "process/program.h"

#include "base/lookup.h"
#include "base/os/files.h"
#include "base/os/os.h"
#include "base/os/own_files.h"
#include "base/os/program_file.h"
#include "base/setting_value.h"
#include "base/tool_protocol.h"
#include "malloc/control.h"
#include "malloc/observer.h"

#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

/* Whether the pattern covers all of the path or, if it ends in a slash, a folder of it. The
 * wildcards match no slash. fnmatch would do, but it may allocate. */
static bool matches_from_start(struct text pattern, const char *path)
{
    const char *next = pattern.start, *end = next + pattern.length;
    const char *after_star = NULL, *star_end = NULL;
    while (next < end || (*path && end[-1] != '/')) {
        if (next < end && *next == '*') {
            after_star = ++next;
            star_end = path;
        } else if (next < end && *path && (*next == *path || (*next == '?' && *path != '/'))) {
            next++;
            path++;
        } else if (after_star && *star_end && *star_end != '/') {
            next = after_star;
            path = ++star_end;
        } else {
            return false;
        }
    }
    return true;
}

/* A relative pattern may begin after any slash, since each process has its own working folder. */
static bool matches(struct text pattern, const char *path)
{
    if (pattern.length > 2 && !memcmp(pattern.start, "./", 2))
        pattern = (struct text){pattern.start + 2, pattern.length - 2};
    while (!matches_from_start(pattern, path)) {
        path = strchr(path, '/');
        if (!path++ || pattern.start[0] == '/')
            return false;
    }
    return true;
}

void program_binary_path(char path[PATH_MAX])
{
    /* Where the kernel ran the loader itself, that has put its argument in the place of its name.
     */
    const char *name = (const char *)getauxval(AT_EXECFN);
    if (getauxval(AT_BASE) || !name ||
        !program_file_find((struct program_name){.text = name}, path))
        file_read_link(OWN_PROGRAM_LINK, path);
}

bool program_path_is_among(const char *list, const char *binary, const char *as_started)
{
    bool is_selected = false;
    for (bool is_first = true; *list;) {
        struct text item = text_next_item(&list);
        bool excludes = item.length && item.start[0] == '!';
        item = (struct text){item.start + excludes, item.length - excludes};
        if (!item.length)
            continue;
        is_selected |= is_first && excludes;
        is_first = false;
        /* A script in the folder does not make its shell one of the folder's programs. */
        bool is_folder = item.start[item.length - 1] == '/' && binary[0];
        if (matches(item, binary) || (!is_folder && matches(item, as_started)))
            is_selected = !excludes;
    }
    return is_selected;
}

bool program_is_among(const char *list)
{
    /* What was started may be a script or a link, with the binary behind it. */
    char binary[PATH_MAX];
    program_binary_path(binary);
    return program_path_is_among(list, binary, (const char *)getauxval(AT_EXECFN) ?: "");
}

struct note_search {
    const void *start;
    size_t bytes;
    bool is_found;
};

static int look_for_note(struct dl_phdr_info *program, size_t size, void *context)
{
    (void)size;
    struct note_search *search = context;
    for (int i = 0; i < program->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &program->dlpi_phdr[i];
        if (segment->p_type == PT_NOTE && segment->p_vaddr &&
            memmem((void *)(program->dlpi_addr + segment->p_vaddr), segment->p_memsz, search->start,
                   search->bytes))
            search->is_found = true;
    }
    return 1; /* the program comes first */
}

static bool has_note(const void *start, size_t bytes)
{
    struct note_search search = {.start = start, .bytes = bytes};
    dl_iterate_phdr(look_for_note, &search);
    return search.is_found;
}

bool program_is_tool(void)
{
    static const struct tool_note note = TOOL_NOTE;
    return has_note(&note, sizeof note);
}

bool program_needs_no_library(void)
{
    for (const ElfW(Dyn) *entry = _r_debug.r_map->l_ld; entry && entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == DT_NEEDED)
            return false;
    }
    return true;
}

static bool is_go, has_own_malloc;

static bool has_go_build_id(void)
{
    static const struct {
        uint32_t type;
        char name[4];
    } end_of_header = {4, "Go"};
    return has_note(&end_of_header, sizeof end_of_header);
}

static bool is_in_this_library(void *function)
{
    return exports_module_at(function) == exports_module_at(&is_go);
}

/* Another malloc may only count calls, and pass them on, and valgrind takes over the calls of ours.
 * A block tells. */
static bool finds_another_malloc(bool may_call_it)
{
    __typeof__(malloc) *allocate = lookup_first("malloc");
    if (!allocate || !may_call_it)
        return allocate && !is_in_this_library(allocate);
    /* GCL's free does not work before main. So such a block stays, where a leak checker finds it.
     */
    static void *volatile foreign_block;
    if (foreign_block)
        return true;
    __typeof__(free) *release = lookup_first("free");
    malloc_pause_sampling();
    void *block = allocate(1);
    bool is_foreign = block && !malloc_owns(block);
    if (is_foreign)
        foreign_block = block;
    else
        release(block);
    malloc_resume_sampling();
    return is_foreign;
}

void program_examine(bool may_call_malloc)
{
    is_go = has_go_build_id();
    has_own_malloc = finds_another_malloc(may_call_malloc);
}

bool program_contains_its_malloc(void)
{
    return has_own_malloc && exports_module_at(lookup_first("malloc")) == _r_debug.r_map;
}

bool program_ends_past_libc(void)
{
    return is_go;
}

bool program_has_own_malloc(void)
{
    return has_own_malloc;
}

/* Part of every sanitizer's public interface. */
extern void __sanitizer_set_report_path(const char *path) __attribute__((weak));

bool program_has_sanitizer(void)
{
    return __sanitizer_set_report_path != NULL;
}

extern void __tsan_acquire(void *address) __attribute__((weak));

bool program_has_thread_sanitizer(void)
{
    return __tsan_acquire != NULL;
}
