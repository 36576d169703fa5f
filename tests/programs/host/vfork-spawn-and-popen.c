/* Starts children by vfork, posix_spawn, popen and system. The vfork child resets its signals, as
 * shells and Python do, in memory that it shares with a parent that must live on. */
#define _GNU_SOURCE
#include "host.h"

#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>

static void succeeds(pid_t child)
{
    int status = -1;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    work_ms(20);
}

/* NOLINTBEGIN(clang-analyzer-*fork): real programs do all this after vfork. */
static pid_t by_vfork(char **command)
{
    pid_t child = vfork();
    if (child != 0)
        return child;
    sigset_t set;
    sigfillset(&set);
    sigprocmask(SIG_SETMASK, &set, NULL);
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    execv("/no/such/program", command);
    execv("/proc/self/exe", command);
    _exit(1);
}
/* NOLINTEND(clang-analyzer-*fork) */

int main(int argc, char **argv)
{
    work_ms(20);
    if (argc > 1)
        return 0;
    char *command[] = {argv[0], "child", NULL};
    succeeds(by_vfork(command));
    pid_t child;
    CHECK(posix_spawn(&child, "/proc/self/exe", NULL, NULL, command, environ) == 0);
    succeeds(child);

    char line[16] = "";
    FILE *pipe = popen("echo through", "r");
    CHECK(fgets(line, sizeof line, pipe) && strcmp(line, "through\n") == 0 && pclose(pipe) == 0);
    CHECK(WEXITSTATUS(system("exit 3")) == 3);
    work_ms(20);
    return 0;
}
