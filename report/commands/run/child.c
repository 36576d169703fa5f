#include "report/commands/run/child.h"

#include "base/compiler.h"
#include "base/numbers.h"
#include "report/util/error.h"
#include "report/util/key_table.h"
#include "report/util/moment.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* As env and the shells have them. */
enum { STATUS_CANNOT_RUN = 126, STATUS_NOT_FOUND = 127, STATUS_SIGNAL_BASE = 128 };

#define ORPHAN_PATIENCE_NS (5 * NS_PER_SECOND)
#define ORPHAN_STEP_NS (100 * NS_PER_MS)

static const int forwarded_signals[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGUSR1,
                                        SIGUSR2, SIGALRM, SIGABRT, SIGWINCH};

/* The terminal signals its whole foreground group, so the command has those already. A hang-up
 * goes to the session's leader alone. */
static bool needs_forwarding(const siginfo_t *info, pid_t child)
{
    if (info->si_code == SI_KERNEL)
        return info->si_signo == SIGHUP && getsid(0) == getpid();
    return info->si_pid != child;
}

/* Also reaps the orphans that have ended. */
static bool has_ended(pid_t child, int *status)
{
    pid_t ended;
    while ((ended = waitpid(-1, status, WNOHANG)) > 0 && ended != child) {
    }
    return ended != 0;
}

static int wait_and_forward(pid_t child, const sigset_t *awaited)
{
    int status = 0;
    while (!has_ended(child, &status)) {
        siginfo_t info;
        if (sigwaitinfo(awaited, &info) > 0 && info.si_signo != SIGCHLD &&
            needs_forwarding(&info, child))
            kill(child, info.si_signo);
    }
    return status;
}

/* Adds this process's children to the set. Returns whether any is new. */
static bool add_children(struct key_table *ids)
{
    size_t count = ids->keys.count;
    FILE *file = fopen("/proc/thread-self/children", "re");
    for (char id[sizeof "4294967295"]; file && fscanf(file, "%10s", id) == 1;)
        key_table_intern(ids, id);
    if (file)
        fclose(file);
    return ids->keys.count > count;
}

/* The tool may have had children before the command, such as the tee of a shell's `2> >(tee log)`.
 */
static bool has_orphans(const struct key_table *earlier)
{
    has_ended(0, NULL);
    struct key_table ids = {0};
    ARRAY_EACH (id, &earlier->keys)
        key_table_intern(&ids, id->bytes);
    bool has_new = add_children(&ids);
    key_table_free(&ids);
    return has_new;
}

/* Returns whether all have ended. */
static bool await_orphans(const struct key_table *earlier, const sigset_t *awaited,
                          int64_t patience_ns)
{
    for (int64_t end_ns = moment_monotonic_ns() + patience_ns; has_orphans(earlier);) {
        int number = sigtimedwait(awaited, NULL, &(struct timespec){.tv_nsec = ORPHAN_STEP_NS});
        if (moment_monotonic_ns() >= end_ns || number == SIGINT || number == SIGTERM)
            return false;
    }
    return true;
}

static _Noreturn void exec_command(char **command)
{
    /* SIGKILL cannot be caught and forwarded, so the kernel does it. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    execvp(command[0], command);
    int failure = errno;
    notice("cannot run %s: %s", command[0], strerror(failure));
    _exit(failure == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN);
}

int child_run(char **command, bool *leaves_orphans)
{
    sigset_t awaited, inherited_mask;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGCHLD);
    for (size_t i = 0; i < COUNT_OF(forwarded_signals); i++)
        sigaddset(&awaited, forwarded_signals[i]);
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
        sigaddset(&awaited, number);
    sigprocmask(SIG_BLOCK, &awaited, &inherited_mask);
    sighandler_t inherited_action = signal(SIGCHLD, SIG_DFL);

    struct key_table earlier_children = {0};
    if (leaves_orphans)
        add_children(&earlier_children);
    prctl(PR_SET_CHILD_SUBREAPER, (unsigned long)(leaves_orphans != NULL));

    pid_t child = fork();
    if (child == 0) {
        signal(SIGCHLD, inherited_action);
        sigprocmask(SIG_SETMASK, &inherited_mask, NULL);
        exec_command(command);
    }
    int status = W_EXITCODE(STATUS_CANNOT_RUN, 0);
    if (child < 0)
        notice("cannot run %s: %s", command[0], strerror(errno));
    else
        status = wait_and_forward(child, &awaited);
    if (leaves_orphans)
        *leaves_orphans = !await_orphans(&earlier_children, &awaited,
                                         WIFSIGNALED(status) ? 0 : ORPHAN_PATIENCE_NS);
    key_table_free(&earlier_children);
    return status;
}

bool child_never_started(int status)
{
    return WIFEXITED(status) &&
           (WEXITSTATUS(status) == STATUS_NOT_FOUND || WEXITSTATUS(status) == STATUS_CANNOT_RUN);
}

int exit_like_child(int status)
{
    if (!WIFSIGNALED(status))
        return WEXITSTATUS(status);
    sigset_t fatal;
    sigemptyset(&fatal);
    sigaddset(&fatal, WTERMSIG(status));
    /* Our core would overwrite the command's. */
    prctl(PR_SET_DUMPABLE, 0);
    signal(WTERMSIG(status), SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &fatal, NULL);
    raise(WTERMSIG(status));
    return STATUS_SIGNAL_BASE + WTERMSIG(status);
}
