/* Stands in front of libc's fork, exec and exit functions, to tell lifecycle.c. They are as safe in
 * signal handlers and vfork children as libc's. */
#include "base/compiler.h"
#include "base/os/files.h"
#include "base/os/tasks.h"
#include "process/exec.h"
#include "process/glibc_private.h"
#include "process/lifecycle.h"
#include "process/namespaces.h"
#include "process/next.h"
#include "process/run_identity.h"
#include "process/run_record.h"
#include "profile/module.h"

#include <alloca.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <unistd.h>

/* Shells try every folder of PATH in turn, and those tries need no profile each. */
static bool may_exist(const char *path)
{
    return file_access(path, F_OK) != -ENOENT;
}

static int after_exec(struct program_name name, int result)
{
    run_record_failed_launch(name, true);
    exec_after_failure();
    return result;
}

/* The other forms call these two, not the exported names, which a program may define itself. */
static int exec_path(const char *path, char *const arguments[], char *const environment[])
{
    RUN_IDENTITY_COMPLETE(environment);
    struct program_name name = {.text = path};
    run_record_launch(name, true);
    exec_prepare(profiles_belong_here() && may_exist(path), name, environment);
    return after_exec(name, NEXT(execve)(path, arguments, environment));
}

/* A later library may wrap only execvp, as fakechroot does, or make that call execvpe. */
static int exec_search(const char *file, char *const arguments[], char *const environment[],
                       bool is_execvp)
{
    RUN_IDENTITY_COMPLETE(environment);
    struct program_name name = {.text = file, .is_searched = true};
    run_record_launch(name, true);
    exec_prepare(profiles_belong_here() && (!strchr(file, '/') || may_exist(file)), name,
                 environment);
    return after_exec(name, is_execvp && environment == environ
                                ? NEXT(execvp)(file, arguments)
                                : NEXT(execvpe)(file, arguments, environment));
}

EXPORT int execv(const char *path, char *const arguments[])
{
    return exec_path(path, arguments, environ);
}

EXPORT int execve(const char *path, char *const arguments[], char *const environment[])
{
    return exec_path(path, arguments, environment);
}

EXPORT int execvp(const char *file, char *const arguments[])
{
    return exec_search(file, arguments, environ, true);
}

EXPORT int execvpe(const char *file, char *const arguments[], char *const environment[])
{
    return exec_search(file, arguments, environment, false);
}

EXPORT int fexecve(int descriptor, char *const arguments[], char *const environment[])
{
    RUN_IDENTITY_COMPLETE(environment);
    struct program_name name = {.text = "", .has_folder = true, .folder = descriptor};
    run_record_launch(name, true);
    exec_prepare(true, name, environment);
    return after_exec(name, NEXT(fexecve)(descriptor, arguments, environment));
}

EXPORT int execveat(int folder, const char *path, char *const arguments[],
                    char *const environment[], int flags)
{
    RUN_IDENTITY_COMPLETE(environment);
    struct program_name name = {.text = path, .has_folder = folder != AT_FDCWD, .folder = folder};
    run_record_launch(name, true);
    exec_prepare(true, name, environment);
    return after_exec(name, NEXT(execveat)(folder, path, arguments, environment, flags));
}

enum list_form { PLAIN, SEARCHING, WITH_ENVIRONMENT };

static int exec_list(enum list_form form, const char *path, const char *first, va_list rest)
{
    va_list counted;
    va_copy(counted, rest);
    size_t count = 1; /* with the closing NULL */
    for (const char *argument = first; argument; argument = va_arg(counted, const char *))
        count++;
    va_end(counted);

    char **arguments = alloca(count * sizeof *arguments);
    arguments[0] = (char *)first;
    for (size_t i = 1; i < count; i++)
        arguments[i] = va_arg(rest, char *);

    char **environment = form == WITH_ENVIRONMENT ? va_arg(rest, char **) : environ;
    return form == SEARCHING ? exec_search(path, arguments, environment, true)
                             : exec_path(path, arguments, environment);
}

#define DEFINE_LIST_FORM(name, form)                          \
    EXPORT int name(const char *path, const char *first, ...) \
    {                                                         \
        va_list rest;                                         \
        va_start(rest, first);                                \
        int result = exec_list(form, path, first, rest);      \
        va_end(rest);                                         \
        return result;                                        \
    }

DEFINE_LIST_FORM(execl, PLAIN)
DEFINE_LIST_FORM(execlp, SEARCHING)
DEFINE_LIST_FORM(execle, WITH_ENVIRONMENT)

/* It runs no fork handlers, and must not wait for other threads. Without any, no one has to. */
EXPORT pid_t _Fork(void)
{
    bool is_alone = tasks_was_always_alone();
    if (is_alone)
        lifecycle_before_lone_fork();
    pid_t child = NEXT(_Fork)();
    if (child == 0)
        lifecycle_after_raw_fork_in_child(is_alone);
    return child;
}

/* The parent ends inside libc, by a call that cannot be interposed. */
EXPORT int daemon(int keeps_folder, int keeps_streams)
{
    lifecycle_before_daemon();
    int result = NEXT(daemon)(keeps_folder, keeps_streams);
    if (result != 0)
        run_record_failed_exec();
    return result;
}

static long ask_to_be_traced(void)
{
    return NEXT(ptrace)(PTRACE_TRACEME, 0, NULL, NULL);
}

/* Like libc's, it takes three more arguments, however many were given. */
EXPORT long wrapped_ptrace(enum __ptrace_request request, pid_t pid, void *address,
                           void *data) __asm__("ptrace");
long wrapped_ptrace(enum __ptrace_request request, pid_t pid, void *address, void *data)
{
    return request == PTRACE_TRACEME ? exec_ask_to_be_traced(ask_to_be_traced)
                                     : NEXT(ptrace)(request, pid, address, data);
}

/* Under another name it is not `noreturn`, so it ends in a jump and leaves no frame of stale words
 * for the leak scan. */
EXPORT void exit_without_frame(int status) __asm__("exit");
void exit_without_frame(int status)
{
    lifecycle_before_exit_handlers(status);
    ((void (*)(int))next_function(WRAPPED_exit))(status);
}

EXPORT void _exit(int status)
{
    lifecycle_before_abrupt_exit();
    NEXT(_exit)(status);
    __builtin_unreachable();
}

EXPORT void _Exit(int status) __attribute__((alias("_exit")));

/* It must end in a jump, since the loader searches by the caller's RUNPATH and $ORIGIN. */
EXPORT void *dlmopen(Lmid_t namespace, const char *file, int mode)
{
    if (namespace == LM_ID_NEWLM)
        namespaces_before_new();
    return NEXT(dlmopen)(namespace, file, mode);
}

/* Lua, for one, unloads its modules before it exits. */
EXPORT int dlclose(void *module)
{
    run_record_libraries();
    int result = NEXT(dlclose)(module);
    module_note_unloads();
    return result;
}

EXPORT int on_exit(void (*handler)(int status, void *argument), void *argument)
{
    lifecycle_register_exit_handler();
    return NEXT(on_exit)(handler, argument);
}

/* What pthread_atfork calls. */
EXPORT int __register_atfork(fork_handler *before, fork_handler *in_parent, fork_handler *in_child,
                             void *module)
{
    lifecycle_register_fork_handlers();
    return NEXT(__register_atfork)(before, in_parent, in_child, module);
}
