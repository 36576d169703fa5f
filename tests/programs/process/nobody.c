/* Becomes the user nobody, takes the step that its argument names, and works for 0.3 s. */
#define _GNU_SOURCE
#include "work.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NOBODY = 65534, FIRST = 3, BELOW_HPROFS = 100, ABOVE_HPROFS = 900, LIMIT = 1024 };

DEFINE_WORK(serve)

static int count_open(bool counts_all)
{
    int count = 0;
    for (int descriptor = FIRST; descriptor < LIMIT; descriptor++) {
        int flags = fcntl(descriptor, F_GETFD);
        count += flags >= 0 && (counts_all || !(flags & FD_CLOEXEC));
    }
    return count;
}

static bool close_all(const char *how)
{
    dup2(STDIN_FILENO, BELOW_HPROFS);
    dup2(STDIN_FILENO, ABOVE_HPROFS);
    if (!strcmp(how, "closefrom"))
        closefrom(FIRST);
    if (!strcmp(how, "close_range"))
        close_range(FIRST, UINT_MAX, 0);
    if (!strcmp(how, "raw_close_range"))
        syscall(SYS_close_range, FIRST, UINT_MAX, 0);
    do {
        for (int descriptor = FIRST; descriptor < LIMIT; descriptor++) {
            if (!strcmp(how, "raw_close"))
                syscall(SYS_close, descriptor);
            if (!strcmp(how, "close") || !strcmp(how, "close_until_none"))
                close(descriptor);
        }
    } while (!strcmp(how, "close_until_none") && count_open(true));
    return !count_open(false);
}

static bool start_child(const char *how, char *program)
{
    char *arguments[] = {program, NULL};
    int status = -1;
    pid_t child;
    if (!strcmp(how, "system"))
        status = system(program); /* NOLINT(cert-env33-c): the call under test */
    else if (!strcmp(how, "popen"))
        status = pclose(popen(program, "r")); /* NOLINT(cert-env33-c): likewise */
    else if (posix_spawn(&child, program, NULL, NULL, arguments, environ) == 0)
        waitpid(child, &status, 0);
    return status == 0 && !count_open(false);
}

static bool take_step(const char *how, char *program)
{
    if (!strcmp(how, "bad-exec"))
        return syscall(SYS_execve, 1L, (char *[]){program, NULL}, environ) < 0 && errno == EFAULT;
    return strstr(how, "close") ? close_all(how) : start_child(how, program);
}

int main(int argc, char **argv)
{
    if (argc > 1 && !strcmp(argv[1], "setfsuid"))
        setfsuid(NOBODY);
    else if (setuid(NOBODY) != 0 || (argc > 1 && !take_step(argv[1], argv[0])))
        return 1;
    serve(0.3);
    return 0;
}
