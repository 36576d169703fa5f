/* trapped_calls CALL thread|fork: a sandbox traps that system call, and its handler lets the
 * program go on. Succeeds if the new thread or child has had a trap, and lives. */
#define _GNU_SOURCE
#include "sandbox.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static const struct {
    const char *name;
    unsigned number;
} calls[] = {
    {"sigaltstack", SYS_sigaltstack},
    {"timer_create", SYS_timer_create},
    {"timer_delete", SYS_timer_delete},
};

static volatile sig_atomic_t was_trapped;

static void on_trap(int number)
{
    (void)number;
    was_trapped = 1;
}

static int trap(unsigned number)
{
    return sigaction(SIGSYS, &(struct sigaction){.sa_handler = on_trap}, NULL) ||
           sandbox_call(number, SECCOMP_RET_TRAP);
}

static void *do_nothing(void *unused)
{
    return unused;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++) {
        if (strcmp(argv[1], calls[i].name) == 0 && trap(calls[i].number))
            return perror("seccomp"), 1;
    }
    if (strcmp(argv[2], "fork") == 0) {
        if (fork() == 0)
            _exit(!was_trapped);
        int status = 0;
        return wait(&status) < 0 || status;
    }
    pthread_t thread;
    if (pthread_create(&thread, NULL, do_nothing, NULL) || pthread_join(thread, NULL))
        return 2;
    return !was_trapped;
}
