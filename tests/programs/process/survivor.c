/* Ways in which a service used to lose its profiles. */
#define _GNU_SOURCE
#include "work.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

DEFINE_WORK(first_work)
DEFINE_WORK(last_work)

enum { NOBODY = 65534, BLOCK_BYTES = 1 << 20 };

#define DEFINE_KEEPER(name, bytes)            \
    __attribute__((noinline)) void name(void) \
    {                                         \
        static void *volatile block;          \
        block = block ?: malloc(bytes);       \
    }
DEFINE_KEEPER(keep_little, 1000)
DEFINE_KEEPER(keep_much, BLOCK_BYTES)
DEFINE_KEEPER(keep_own, 77)

static void grow_and_die(int megabytes)
{
    for (int i = 0; i < megabytes; i++)
        kept_block = malloc(BLOCK_BYTES);
    raise(SIGKILL);
}

static void fork_children(int count)
{
    for (int i = 0; i < count; i++) {
        if (fork() == 0) {
            if (i == 0)
                abort();
            exit(0);
        }
        wait(NULL);
    }
}

static int give_up_rights(const char *how, const char *jail)
{
    if (!strcmp(how, "chroot"))
        return chroot(jail) || chdir("/");
    if (!strcmp(how, "seteuid"))
        return seteuid(NOBODY) || seteuid(0) || seteuid(NOBODY);
    return !strcmp(how, "setuid") ? setuid(NOBODY) : setresuid(NOBODY, NOBODY, NOBODY);
}

/* The first child is killed after two checkpoints, and the second has a child of its own. */
static void serve_from_children(int count)
{
    for (int i = 0; i < count; i++) {
        if (fork() == 0) {
            if (i == 0)
                grow_and_die(40);
            if (i == 1 && fork())
                wait(NULL);
            last_work(0.02);
            exit(0);
        }
        wait(NULL);
    }
}

int main(int argc, char **argv)
{
    const char *how = argv[1], *detail = argv[argc - 1];
    if (!strcmp(how, "grows")) {
        grow_and_die(atoi(detail));
    } else if (!strcmp(how, "forks")) {
        fork_children(atoi(detail));
    } else if (!strcmp(how, "umask")) {
        umask(0);
        fork_children(2);
    } else if (!strcmp(how, "bequeaths")) {
        keep_little();
        keep_much();
        if (fork() == 0)
            keep_own();
        wait(NULL);
    } else if (!strcmp(how, "serves")) {
        if (give_up_rights(argv[2], "jail"))
            return 2;
        serve_from_children(atoi(detail));
    } else {
        pid_t worker = fork();
        if (worker)
            return waitpid(worker, NULL, 0) != worker;
        first_work(0.05);
        if (give_up_rights(how, detail))
            return 2;
        last_work(0.05);
    }
    return 0;
}
