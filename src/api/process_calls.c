/* Stands in front of libc's exec and exit functions, to tell lifecycle.c. They are as safe in
 * signal handlers and vfork children as libc's. posix_spawn, system and popen need nothing: their
 * child has no timers, and starts afresh from the environment. */
#include "api/libc_process.h"
#include "api/lifecycle.h"
#include "base/compiler.h"
#include "base/os/os.h"

#include <alloca.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Shells try every folder of PATH in turn, and those tries need no profile each. */
static bool before_exec_of(const char *path)
{
    return lifecycle_before_exec(OS_CALL(SYS_faccessat, AT_FDCWD, path, F_OK) != -ENOENT);
}

static bool before_search_for(const char *file)
{
    return strchr(file, '/') ? before_exec_of(file) : lifecycle_before_exec(true);
}

static int after_exec(bool was_prepared, int result)
{
    if (was_prepared)
        lifecycle_after_failed_exec();
    return result;
}

EXPORT int execv(const char *path, char *const arguments[])
{
    bool prepared = before_exec_of(path);
    return after_exec(prepared, libc_process()->execv(path, arguments));
}

EXPORT int execve(const char *path, char *const arguments[], char *const environment[])
{
    bool prepared = before_exec_of(path);
    return after_exec(prepared, libc_process()->execve(path, arguments, environment));
}

EXPORT int execvp(const char *file, char *const arguments[])
{
    bool prepared = before_search_for(file);
    return after_exec(prepared, libc_process()->execvp(file, arguments));
}

EXPORT int execvpe(const char *file, char *const arguments[], char *const environment[])
{
    bool prepared = before_search_for(file);
    return after_exec(prepared, libc_process()->execvpe(file, arguments, environment));
}

EXPORT int fexecve(int descriptor, char *const arguments[], char *const environment[])
{
    bool prepared = lifecycle_before_exec(true);
    return after_exec(prepared, libc_process()->fexecve(descriptor, arguments, environment));
}

EXPORT int execveat(int folder, const char *path, char *const arguments[],
                    char *const environment[], int flags)
{
    bool prepared = lifecycle_before_exec(true);
    return after_exec(prepared,
                      libc_process()->execveat(folder, path, arguments, environment, flags));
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

    /* Not through the exported names: a program may define its own execv by way of execl. */
    bool prepared = form == SEARCHING ? before_search_for(path) : before_exec_of(path);
    const struct libc_process *libc = libc_process();
    if (form == WITH_ENVIRONMENT)
        return after_exec(prepared, libc->execve(path, arguments, va_arg(rest, char **)));
    return after_exec(prepared, (form == SEARCHING ? libc->execvp : libc->execv)(path, arguments));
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

/* The parent ends inside libc, by a call that cannot be interposed. */
EXPORT int daemon(int keeps_folder, int keeps_streams)
{
    lifecycle_before_daemon();
    return libc_process()->daemon(keeps_folder, keeps_streams);
}

/* Under another name it is not `noreturn`, so it ends in a jump and leaves no frame of stale words
 * for the leak scan. */
EXPORT void exit_without_frame(int status) __asm__("exit");
void exit_without_frame(int status)
{
    lifecycle_before_exit_handlers();
    libc_process()->exit(status);
}

EXPORT void _exit(int status)
{
    lifecycle_before_abrupt_exit();
    libc_process()->exit_at_once(status);
    __builtin_unreachable();
}

EXPORT void _Exit(int status) __attribute__((alias("_exit")));

EXPORT int on_exit(void (*handler)(int status, void *argument), void *argument)
{
    lifecycle_register_exit_handler();
    return libc_process()->on_exit(handler, argument);
}

/* What pthread_atfork calls. */
EXPORT int __register_atfork(fork_handler *before, fork_handler *in_parent, fork_handler *in_child,
                             void *module)
{
    lifecycle_register_fork_handlers();
    return libc_process()->register_atfork(before, in_parent, in_child, module);
}
