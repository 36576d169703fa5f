/* Stands in front of the calls whose child goes from clone to exec inside libc. It has no timers,
 * and starts afresh from the environment. */
#include "base/lookup.h"
#include "process/lost_rights.h"
#include "process/next.h"
#include "process/run_identity.h"
#include "process/run_record.h"

#include <errno.h>
#include <paths.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct spawn_form {
    __typeof__(posix_spawn) *next;
    bool searches;
    pid_t (*pid_of)(int child); /* where the call gives a descriptor */
};

static int spawn(struct spawn_form form, int *child, const char *path,
                 const posix_spawn_file_actions_t *actions, const posix_spawnattr_t *attributes,
                 char *const arguments[], char *const environment[])
{
    RUN_IDENTITY_COMPLETE(environment);
    struct program_name name = {.text = path, .is_searched = form.searches};
    bool may_move = actions && run_record_needs_child(name);
    if (!may_move)
        run_record_launch(name, false);
    int unwanted_pid;
    if (!child && !form.pid_of)
        child = &unwanted_pid;
    unsigned loan = lost_rights_before_spawn(name, environment, false);
    int failure = form.next(child, path, actions, attributes, arguments, environment);
    lost_rights_after_spawn(loan);
    if (may_move && !failure && child)
        run_record_spawned(name, form.pid_of ? form.pid_of(*child) : *child);
    if (!may_move && failure)
        run_record_failed_launch(name, false);
    return failure;
}

/* glibc has the pidfd forms from 2.39 on, so they are looked up only when called. Their callers
 * expect ENOSYS, which an old kernel gives too. */
#define DEFINE_SPAWN_FORM(name, ...)                                                             \
    EXPORT int name(int *child, const char *path, const posix_spawn_file_actions_t *actions,     \
                    const posix_spawnattr_t *attributes, char *const arguments[],                \
                    char *const environment[])                                                   \
    {                                                                                            \
        struct spawn_form form = {__VA_ARGS__};                                                  \
        return form.next ? spawn(form, child, path, actions, attributes, arguments, environment) \
                         : ENOSYS;                                                               \
    }

DEFINE_SPAWN_FORM(posix_spawn, .next = NEXT(posix_spawn))
DEFINE_SPAWN_FORM(posix_spawnp, .next = NEXT(posix_spawnp), .searches = true)
DEFINE_SPAWN_FORM(pidfd_spawn, .next = lookup_next("pidfd_spawn"),
                  .pid_of = lookup_next("pidfd_getpid"))
DEFINE_SPAWN_FORM(pidfd_spawnp, .next = lookup_next("pidfd_spawnp"), .searches = true,
                  .pid_of = lookup_next("pidfd_getpid"))

static const struct program_name shell = {.text = _PATH_BSHELL};

static void end_loan(void *loan)
{
    lost_rights_after_spawn(*(unsigned *)loan);
}

static NOINLINE int system_with_loan(const char *command)
{
    unsigned loan = lost_rights_before_spawn(shell, environ, true);
    int status;
    pthread_cleanup_push(end_loan, &loan);
    status = NEXT(system)(command);
    pthread_cleanup_pop(true);
    return status;
}

EXPORT int system(const char *command)
{
    return lost_rights_may_hold_files ? system_with_loan(command) : NEXT(system)(command);
}

EXPORT FILE *popen(const char *command, const char *mode)
{
    if (!lost_rights_may_hold_files)
        return NEXT(popen)(command, mode);
    unsigned loan = lost_rights_before_spawn(shell, environ, false);
    FILE *stream = NEXT(popen)(command, mode);
    lost_rights_after_spawn(loan);
    return stream;
}
