#include "report/commands/run/preload.h"

#include "base/compiler.h"
#include "base/os/search_path.h"
#include "base/tool_protocol.h"
#include "report/symbolize/elf_file.h"
#include "report/util/memory.h"
#include "report/util/text.h"

#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

/* Exported variables would otherwise make the tool overwrite the profiles that it is to read. */
__attribute__((section(".note.hprof"), aligned(4), used)) static const struct tool_note tool_note =
    TOOL_NOTE;

#define LIBRARY_NAME "libhprof.so.0"

/* Relative to the tool: where it is installed, then in the build tree. */
static const char *const library_folders[] = {"../lib", "../lib64", "../lib/x86_64-linux-gnu",
                                              "../lib/aarch64-linux-gnu", "."};

static char *find_library(struct error *error)
{
    char *tool = realpath("/proc/self/exe", NULL), *library = NULL;
    if (!tool) {
        error_format(error, "cannot find " LIBRARY_NAME " without /proc: %s", strerror(errno));
        return NULL;
    }
    const char *folder = dirname(tool);
    for (size_t i = 0; i < COUNT_OF(library_folders) && !library; i++) {
        char *candidate = checked_format("%s/%s/" LIBRARY_NAME, folder, library_folders[i]);
        library = realpath(candidate, NULL);
        free(candidate);
    }
    if (!library)
        error_format(error, "cannot find %s/../lib/" LIBRARY_NAME "; install hprof again", folder);
    free(tool);
    return library;
}

static void prepend_to(const char *variable, const char *item)
{
    const char *rest = getenv(variable);
    char *list = rest && rest[0] ? checked_format("%s:%s", item, rest) : checked_strdup(item);
    setenv(variable, list, true);
    free(list);
}

bool preload_library(struct error *error)
{
    char *library = find_library(error);
    if (!library)
        return false;
    bool can_be_named = !strpbrk(library, ":;");
    if (!can_be_named) {
        error_format(error, "the loader cannot take %s: move it to a path without : and ;",
                     library);
    } else if (strchr(library, ' ')) {
        /* LD_PRELOAD is split at spaces, and LD_LIBRARY_PATH is not. */
        prepend_to("LD_PRELOAD", path_base_name(library));
        prepend_to("LD_LIBRARY_PATH", dirname(library));
    } else {
        prepend_to("LD_PRELOAD", library);
    }
    free(library);
    return can_be_named;
}

static bool can_run(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

char *find_command(const char *command)
{
    if (strchr(command, '/'))
        return checked_strdup(command);
    char path[PATH_MAX];
    return search_path_find(command, can_run, path) ? checked_strdup(path) : NULL;
}

static bool gains_privileges(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return false;
    return ((status.st_mode & S_ISUID) && status.st_uid != getuid()) ||
           ((status.st_mode & S_ISGID) && status.st_gid != getgid()) ||
           (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0);
}

static bool has_interpreter(Elf *elf)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type == PT_INTERP)
            return true;
    }
    return false;
}

/* Of the files that run without an interpreter, only a loader has a library's name. */
static bool is_loader(Elf *elf)
{
    GElf_Shdr header;
    GElf_Dyn entry;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        bool is_dynamic = gelf_getshdr(section, &header) && header.sh_type == SHT_DYNAMIC;
        for (int i = 0; is_dynamic && gelf_getdyn(elf_getdata(section, NULL), i, &entry); i++) {
            if (entry.d_tag == DT_SONAME)
                return true;
        }
    }
    return false;
}

static const char *elf_obstacle(const char *path)
{
    struct elf_file *file = elf_file_open(path);
    if (!file)
        return NULL;
    const char *obstacle = NULL;
    if (!has_interpreter(file->elf) && !is_loader(file->elf))
        obstacle = "is statically linked, so it cannot load libhprof.so; link it dynamically";
    else if (gelf_getclass(file->elf) == ELFCLASS32)
        obstacle = "is a 32-bit program, and libhprof.so is a 64-bit library";
    elf_file_close(file);
    return obstacle;
}

const char *preload_obstacle(const char *command)
{
    char *path = find_command(command);
    const char *obstacle = NULL;
    if (path && gains_privileges(path))
        obstacle = "is set-uid, set-gid or has capabilities, so the loader ignores LD_PRELOAD; "
                   "profile a plain copy of it";
    else if (path)
        obstacle = elf_obstacle(path);
    free(path);
    return obstacle;
}
