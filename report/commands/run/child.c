#include "report/commands/run/child.h"

#include "base/compiler.h"
#include "report/util/error.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* As env and the shells have them. */
enum { STATUS_CANNOT_RUN = 126, STATUS_NOT_FOUND = 127, STATUS_SIGNAL_BASE = 128 };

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

static int wait_and_forward(pid_t child, const sigset_t *awaited)
{
    int status = 0;
    while (waitpid(child, &status, WNOHANG) == 0) {
        siginfo_t info;
        if (sigwaitinfo(awaited, &info) > 0 && info.si_signo != SIGCHLD &&
            needs_forwarding(&info, child))
            kill(child, info.si_signo);
    }
    return status;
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

int child_run(char **command)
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

    pid_t child = fork();
    if (child < 0) {
        notice("cannot run %s: %s", command[0], strerror(errno));
        return W_EXITCODE(STATUS_CANNOT_RUN, 0);
    }
    if (child == 0) {
        signal(SIGCHLD, inherited_action);
        sigprocmask(SIG_SETMASK, &inherited_mask, NULL);
        exec_command(command);
    }
    return wait_and_forward(child, &awaited);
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
