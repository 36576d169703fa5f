#include "base/os/program_file.h"

#include "base/os/call_filter.h"
#include "base/os/file_reading.h"
#include "base/os/files.h"
#include "base/os/os.h"
#include "base/os/own_files.h"
#include "base/os/search_path.h"

#include <elf.h>
#include <fcntl.h>
#include <paths.h>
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

bool program_name_is_relative(struct program_name name)
{
    char path[PATH_MAX];
    if (!name.is_searched || strchr(name.text, '/'))
        return is_relative(name.text);
    return search_path_find(name.text, is_relative_or_runs, path) && is_relative(path);
}

static bool locate(struct program_name name, char path[PATH_MAX])
{
    if (name.is_searched && !strchr(name.text, '/'))
        return search_path_find(name.text, can_run, path);
    if (name.has_folder && name.text[0] != '/')
        snprintf(path, PATH_MAX, OWN_DESCRIPTORS_FOLDER "/%d%s%s", name.folder,
                 name.text[0] ? "/" : "", name.text);
    else
        snprintf(path, PATH_MAX, "%s", name.text);
    return can_run(path);
}

bool program_file_find(struct program_name name, char binary[PATH_MAX])
{
    char path[PATH_MAX], magic[SELFMAG];
    int file = locate(name, path) ? descriptor_open(path, O_RDONLY) : -1;
    if (file < 0)
        return false;
    snprintf(path, sizeof path, OWN_DESCRIPTORS_FOLDER "/%d", file);
    bool is_binary = file_read_at(file, 0, magic, SELFMAG) == SELFMAG &&
                     !memcmp(magic, ELFMAG, SELFMAG) && file_read_link(path, binary) > 0;
    descriptor_close(file);
    return is_binary;
}

static bool gains_rights(int file)
{
    struct file_status status;
    /* A filter might kill for that call, and mostly comes with a ban on new rights. */
    return file_status_of(file, &status) != 0 || status.sets_id ||
           (!os_has_call_filter() &&
            OS_CALL(SYS_fgetxattr, file, "security.capability", NULL, 0) > 0);
}

static bool names_a_loader(int file, const Elf64_Ehdr *header)
{
    for (size_t i = 0; header->e_ident[EI_CLASS] == ELFCLASS64 && i < header->e_phnum; i++) {
        Elf64_Phdr segment = {0};
        file_read_at(file, header->e_phoff + i * sizeof segment, &segment, sizeof segment);
        if (segment.p_type == PT_INTERP)
            return true;
    }
    return false;
}

bool program_file_takes_preloads(struct program_name name)
{
    enum { MAX_INTERPRETERS = 4, FIRST_LINE_BYTES = 256 }; /* the kernel's limits */
    char path[PATH_MAX];
    if (!name.text || os_has_mixed_ids() || !locate(name, path))
        return false;
    for (int left = MAX_INTERPRETERS; left >= 0; left--) {
        union {
            Elf64_Ehdr header;
            char text[FIRST_LINE_BYTES + 1];
        } start = {.text = ""};
        int file = descriptor_open(path, O_RDONLY | O_NONBLOCK);
        if (file < 0)
            return false;
        file_read_at(file, 0, start.text, FIRST_LINE_BYTES);
        bool is_binary = !memcmp(start.text, ELFMAG, SELFMAG);
        bool takes_them = is_binary && !gains_rights(file) && names_a_loader(file, &start.header);
        descriptor_close(file);
        if (is_binary)
            return takes_them;
        /* libc and shells give a script without that line to the shell. */
        const char *word = strncmp(start.text, "#!", 2) ? _PATH_BSHELL : start.text + 2;
        word += strspn(word, " \t");
        snprintf(path, sizeof path, "%.*s", (int)strcspn(word, " \t\n"), word);
    }
    return false;
}
