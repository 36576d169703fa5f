#include "report/commands/run/own_programs.h"

#include "base/compiler.h"
#include "base/setting_value.h"
#include "report/commands/run/preload.h"
#include "report/util/file.h"
#include "report/util/memory.h"
#include "report/util/text.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define BLANKS " \t\r\n"

static const char *const system_folders[] = {"/usr/",   "/bin/", "/sbin/", "/lib/",
                                             "/lib64/", "/opt/", "/snap/", "/nix/store/"};

/* That one of these is clean says nothing about what it was to run. */
static const char *const launchers[] = {
    "sh",
    "bash",
    "dash",
    "zsh",
    "ksh",
    "fish",
    "busybox",
    "make",
    "gmake",
    "bmake",
    "ninja",
    "cmake",
    "ctest",
    "cargo",
    "go",
    "just",
    "env",
    "nice",
    "nohup",
    "setsid",
    "time",
    "xargs",
    "find",
    "sudo",
    "su",
    "timeout",
    "stdbuf",
    "taskset",
    "docker",
    "podman",
    "meson",
    "scons",
    "flock",
    "run-parts",
    "ionice",
    "chrt",
    "setarch",
    "setpriv",
    "prlimit",
    "chroot",
    "unshare",
    "nsenter",
    "numactl",
    "runuser",
    "script",
    "bwrap",
    "dbus-run-session",
    "samu",
};

/* These load the project's procedural macros. */
static const char *const compiler_hosts[] = {"rustc", "rustdoc", "clippy-driver"};

typedef ARRAY(char *) folder_array;

/* Where tools lie, each with a slash at its end. A compiler keeps its passes beside its `bin`. */
static folder_array tool_folders(void)
{
    folder_array folders = {0};
    for (size_t i = 0; i < COUNT_OF(system_folders); i++)
        ARRAY_PUSH(&folders, checked_strdup(system_folders[i]));
    char *search_path = checked_strdup(getenv("PATH") ?: "");
    for (char *rest = search_path; rest;) {
        char *folder = realpath(strsep(&rest, ":"), NULL);
        if (folder && strcmp(folder, "/") != 0 && !text_starts_with(folder, "/usr/"))
            ARRAY_PUSH(&folders, checked_format("%s/", folder));
        if (folder && text_ends_with(folder, "/bin") && !text_starts_with(folder, "/usr/")) {
            int prefix_bytes = (int)(path_base_name(folder) - folder);
            ARRAY_PUSH(&folders, checked_format("%.*slibexec/", prefix_bytes, folder));
            ARRAY_PUSH(&folders, checked_format("%.*slib/", prefix_bytes, folder));
        }
        free(folder);
    }
    free(search_path);
    return folders;
}

static void free_folders(folder_array *folders)
{
    ARRAY_EACH (folder, folders)
        free(*folder);
    free(folders->items);
}

/* The working folder is the project's wherever it lies, as in /usr/src/app. NULL if it is too wide.
 */
static char *project_folder(void)
{
    char *path = realpath(".", NULL);
    if (!path)
        return NULL;
    char *folder = checked_format("%s/", path);
    bool is_too_wide = !strcmp(path, "/") || !strcmp(path, "/usr") || !strcmp(path, "/usr/bin");
    free(path);
    if (!is_too_wide)
        return folder;
    free(folder);
    return NULL;
}

static bool is_hidden_at_home(const char *binary)
{
    const char *home = getenv("HOME") ?: "";
    return home[0] == '/' && text_starts_with(binary, home) &&
           text_starts_with(binary + strlen(home), "/.");
}

bool own_programs_is_surely_installed(const char *binary)
{
    for (size_t i = 0; i < COUNT_OF(system_folders); i++) {
        if (text_starts_with(binary, system_folders[i]))
            return true;
    }
    return is_hidden_at_home(binary);
}

static bool is_installed(const char *binary)
{
    folder_array folders = tool_folders();
    char *project = project_folder();
    bool is_in_folders = is_hidden_at_home(binary);
    ARRAY_EACH (folder, &folders)
        is_in_folders |= text_starts_with(binary, *folder);
    is_in_folders &= !project || !text_starts_with(binary, project);
    free(project);
    free_folders(&folders);
    return is_in_folders;
}

static bool is_named(const char *path, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!strcmp(path_base_name(path), names[i]))
            return true;
    }
    return false;
}

bool own_programs_is_python_package(const char *library)
{
    return strstr(library, "/site-packages/");
}

bool own_programs_is_compiler_host(const char *binary)
{
    return is_named(binary, compiler_hosts, COUNT_OF(compiler_hosts));
}

/* The Python that a script's first line names, through env too, or NULL. Other interpreters lose
 * memory of their own at exit. */
static char *find_python(const char *script)
{
    char line[PATH_MAX] = "", *rest = line + strlen("#!");
    FILE *file = fopen(script, "re");
    bool is_script = file && fgets(line, sizeof line, file) && text_starts_with(line, "#!");
    if (file)
        fclose(file);
    const char *word = is_script ? strtok_r(rest, BLANKS, &rest) : NULL;
    while (word && (word[0] == '-' || !strcmp(path_base_name(word), "env")))
        word = strtok_r(NULL, BLANKS, &rest);
    return word && text_starts_with(path_base_name(word), "python") ? find_command(word) : NULL;
}

struct fallback own_programs_fallback(char *const *command)
{
    /* As in python3 /usr/bin/meson. */
    if (text_starts_with(path_base_name(command[0]), "python") && command[1] &&
        is_named(command[1], launchers, COUNT_OF(launchers)))
        return (struct fallback){0};
    char *path = find_command(command[0]);
    bool is_script = path && path_is_regular(path) && !path_is_program(path);
    if (is_script) {
        char *script = path;
        path = is_named(script, launchers, COUNT_OF(launchers)) ? NULL : find_python(script);
        free(script);
    }
    char *binary = path ? realpath(path, NULL) : NULL;
    bool is_fallback = binary && path_is_program(binary) && is_installed(binary) &&
                       !is_named(path, launchers, COUNT_OF(launchers)) &&
                       !is_named(binary, launchers, COUNT_OF(launchers));
    free(path);
    if (is_fallback)
        return (struct fallback){binary, is_script};
    free(binary);
    return (struct fallback){0};
}

static void append_pattern(char **list, const char *sign, const char *pattern, const char *suffix)
{
    char *longer = checked_format("%s%s%s%s%s", *list, **list ? "," : "", sign, pattern, suffix);
    free(*list);
    *list = longer;
}

static void append(char **list, const char *sign, const char *path, const char *suffix)
{
    char *pattern = checked_strdup(path);
    for (char *special = pattern; (special = strpbrk(special, ",*")); special++)
        *special = '?';
    append_pattern(list, sign, pattern, suffix);
    free(pattern);
}

char *own_programs_resolve(const char *user_list)
{
    char *list = checked_strdup("");
    for (const char *rest = user_list; *rest;) {
        struct text text = text_next_item(&rest);
        char *item = checked_format("%.*s", (int)text.length, text.start);
        append_pattern(&list, "", item, "");
        bool excludes = item[0] == '!';
        char *path = strchr(item, '/') ? realpath(item + excludes, NULL) : NULL;
        if (path)
            append(&list, excludes ? "!" : "", path,
                   text_ends_with(item, "/") && path[1] ? "/" : "");
        free(path);
        free(item);
    }
    return list;
}

char *own_programs_list(const char *fallback)
{
    char *list = checked_strdup(""), *project = project_folder();
    folder_array folders = tool_folders();
    ARRAY_EACH (folder, &folders)
        append(&list, "!", *folder, "");
    /* rustup, pyenv and their like install there, off the search path. */
    const char *home = getenv("HOME");
    if (home && home[0] == '/')
        append(&list, "!", home, "/.*/");
    if (project)
        append(&list, "", project, "");
    if (fallback)
        append(&list, "", fallback, "");
    free(project);
    free_folders(&folders);
    return list;
}
