#include "base/os/program_file.h"

#include "base/os/call_filter.h"
#include "base/os/file_reading.h"
#include "base/os/files.h"
#include "base/os/os.h"
#include "base/os/own_files.h"
#include "base/os/search_path.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool can_run(const char *path)
{
    struct file_status status;
    return file_status_at(path, &status) == 0 && status.type == S_IFREG &&
           file_access(path, X_OK) == 0;
}

static bool is_relative(const char *path)
{
    return path[0] != '/';
}

static bool is_relative_or_runs(const char *path)
{
    return is_relative(path) || can_run(path);
}

/* For a bad pointer, the program must get its EFAULT. */
static bool is_readable(const char *text)
{
    return text && file_access(text, F_OK) != -EFAULT;
}

bool program_name_is_relative(struct program_name name)
{
    char path[PATH_MAX];
    if (!is_readable(name.text))
        return false;
    if (!name.is_searched || strchr(name.text, '/'))
        return is_relative(name.text);
    return search_path_find(name.text, is_relative_or_runs, path) && is_relative(path);
}

static bool locate(struct program_name name, char path[PATH_MAX])
{
    if (!is_readable(name.text))
        return false;
    if (name.is_searched && !strchr(name.text, '/'))
        return search_path_find(name.text, can_run, path);
    if (name.has_folder && name.text[0] != '/')
        snprintf(path, PATH_MAX, OWN_DESCRIPTORS_FOLDER "/%d%s%s", name.folder,
                 name.text[0] ? "/" : "", name.text);
    else
        snprintf(path, PATH_MAX, "%s", name.text);
    return can_run(path);
}

/* A script may lock itself, and closing it here would end that lock, as descriptor_open would.
 * So it stays open. */
static struct own_descriptor locked_file;

static int open_program(const char *path)
{
    struct file_status status;
    return own_descriptor_is_open(locked_file) && file_status_at(path, &status) == 0 &&
                   descriptor_is(locked_file.number, status.identity)
               ? locked_file.number
               : (int)OS_CALL(SYS_openat, AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

static void close_program(int file)
{
    if (file_is_locked_by_process(file)) {
        locked_file = (struct own_descriptor){file, descriptor_identity(file)};
        descriptor_keep_across_exec(file, true);
    } else if (file != locked_file.number || !own_descriptor_is_open(locked_file)) {
        descriptor_close(file);
    }
}

bool program_file_find(struct program_name name, char binary[PATH_MAX])
{
    char path[PATH_MAX], magic[SELFMAG];
    int file = locate(name, path) ? open_program(path) : -1;
    if (file < 0)
        return false;
    snprintf(path, sizeof path, OWN_DESCRIPTORS_FOLDER "/%d", file);
    bool is_binary = file_read_at(file, 0, magic, SELFMAG) == SELFMAG &&
                     !memcmp(magic, ELFMAG, SELFMAG) && file_read_link(path, binary) > 0;
    close_program(file);
    return is_binary;
}

static bool gains_rights(const char *path)
{
    struct file_status status;
    /* A filter might kill for that call, and mostly comes with a ban on new rights. */
    return (file_status_at(path, &status) == 0 && status.sets_id) ||
           (!os_has_call_filter() &&
            OS_CALL(SYS_getxattr, path, "security.capability", NULL, 0) > 0);
}

static bool has_loader(const char *path, int file, const Elf64_Ehdr *header)
{
    for (size_t i = 0; header->e_ident[EI_CLASS] == ELFCLASS64 && i < header->e_phnum; i++) {
        Elf64_Phdr segment = {0};
        file_read_at(file, header->e_phoff + i * sizeof segment, &segment, sizeof segment);
        if (segment.p_type == PT_INTERP)
            return true;
    }
    return strstr(path, "/ld-linux") || strstr(path, "/ld.so");
}

bool program_file_ignores_preloads(struct program_name name)
{
    enum { MAX_INTERPRETERS = 4, FIRST_LINE_BYTES = 256 }; /* the kernel's limits */
    char path[PATH_MAX];
    if (os_has_mixed_ids())
        return true;
    for (int left = locate(name, path) ? MAX_INTERPRETERS : -1; left >= 0; left--) {
        union {
            Elf64_Ehdr header;
            char text[FIRST_LINE_BYTES + 1];
        } start = {.text = ""};
        int file = open_program(path);
        if (file < 0)
            return gains_rights(path);
        file_read_at(file, 0, start.text, FIRST_LINE_BYTES);
        bool ignores_them = !memcmp(start.text, ELFMAG, SELFMAG) &&
                            (gains_rights(path) || !has_loader(path, file, &start.header));
        close_program(file);
        if (strncmp(start.text, "#!", 2) != 0)
            return ignores_them;
        const char *word = start.text + 2 + strspn(start.text + 2, " \t");
        snprintf(path, sizeof path, "%.*s", (int)strcspn(word, " \t\n"), word);
    }
    return false;
}
