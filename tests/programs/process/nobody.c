/* Becomes the user nobody, takes the step that its argument names, and works for 0.3 s. */
#define _GNU_SOURCE
#include "work.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <spawn.h>
#include <stdatomic.h>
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

static bool spawn_and_wait(char **arguments, const posix_spawn_file_actions_t *actions,
                           char **environment)
{
    int status = -1;
    pid_t child;
    if (posix_spawn(&child, arguments[0], actions, NULL, arguments, environment) == 0)
        waitpid(child, &status, 0);
    return status == 0;
}

static bool start_child(const char *how, char *program)
{
    int status;
    if (!strcmp(how, "system"))
        status = system(program); /* NOLINT(cert-env33-c): the call under test */
    else if (!strcmp(how, "popen"))
        status = pclose(popen(program, "r")); /* NOLINT(cert-env33-c): likewise */
    else
        status = !spawn_and_wait((char *[]){program, NULL}, NULL, environ);
    return status == 0 && !count_open(false);
}

/* The child checks that no other descriptor is left. */
static bool spawn_closing(const char *how, char *program)
{
    dup2(STDIN_FILENO, BELOW_HPROFS);
    dup2(STDIN_FILENO, ABOVE_HPROFS);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    if (!strcmp(how, "addclosefrom"))
        posix_spawn_file_actions_addclosefrom_np(&actions, FIRST);
    for (int descriptor = FIRST; !strcmp(how, "addclose") && descriptor < LIMIT; descriptor++)
        posix_spawn_file_actions_addclose(&actions, descriptor);
    bool has_worked = spawn_and_wait((char *[]){program, "check", NULL}, &actions, environ);
    posix_spawn_file_actions_destroy(&actions);
    return has_worked;
}

static atomic_bool is_done;

static void *spawn_unprofiled(void *program)
{
    while (!is_done) {
        if (!spawn_and_wait((char *[]){program, "brief", NULL}, NULL, (char *[]){NULL}))
            abort();
    }
    return NULL;
}

static bool spawn_both_kinds(char *program)
{
    enum { CHILDREN = 100 };
    pthread_t thread;
    bool has_worked = pthread_create(&thread, NULL, spawn_unprofiled, program) == 0;
    for (int i = 0; has_worked && i < CHILDREN; i++)
        has_worked = spawn_and_wait((char *[]){program, "brief", NULL}, NULL, environ);
    is_done = true;
    return has_worked && pthread_join(thread, NULL) == 0;
}

static bool take_step(const char *how, char *program)
{
    if (!strcmp(how, "bad-exec"))
        return syscall(SYS_execve, 1L, (char *[]){program, NULL}, environ) < 0 && errno == EFAULT;
    if (!strcmp(how, "check"))
        return !count_open(false);
    if (!strcmp(how, "both-kinds"))
        return spawn_both_kinds(program);
    if (strstr(how, "addclose"))
        return spawn_closing(how, program);
    return strstr(how, "close") ? close_all(how) : start_child(how, program);
}

int main(int argc, char **argv)
{
    if (argc > 1 && !strcmp(argv[1], "brief"))
        return count_open(false);
    if (argc > 1 && !strcmp(argv[1], "setfsuid"))
        setfsuid(NOBODY);
    else if (setuid(NOBODY) != 0 || (argc > 1 && !take_step(argv[1], argv[0])))
        return 1;
    serve(0.3);
    return 0;
}
