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

static long resident_mib(void)
{
    long pages = 0;
    FILE *statm = fopen("/proc/self/statm", "r");
    if (fscanf(statm, "%*d %ld", &pages) != 1)
        abort();
    fclose(statm);
    return pages * getpagesize() / BLOCK_BYTES;
}

/* Prints how much goes back to the system while it waits after freeing. */
static void free_and_wait(void)
{
    enum { BLOCKS = 40 };
    char *volatile blocks[BLOCKS];
    for (int i = 0; i < BLOCKS; i++)
        blocks[i] = memset(malloc(BLOCK_BYTES), 1, BLOCK_BYTES);
    long before = resident_mib();
    for (int i = 0; i < BLOCKS; i++)
        free(blocks[i]);
    if (rename("/sys/fs/cgroup/next", "/sys/fs/cgroup/memory.stat") != 0)
        abort();
    for (int i = 0; i < 13; i++)
        usleep(100000);
    printf("%ld\n", before - resident_mib());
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

__attribute__((noinline)) static void allocate_at_each_depth(int depth)
{
    if (depth)
        allocate_at_each_depth(depth - 1);
    free(kept_block = malloc(100));
}

static int fill_disk_without_rights(int depth)
{
    FILE *filler = fopen("filler", "w");
    if (setuid(NOBODY))
        return 2;
    while (fputc('x', filler) != EOF) {
    }
    allocate_at_each_depth(depth);
    return 0;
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
    } else if (!strcmp(how, "frees")) {
        free_and_wait();
    } else if (!strcmp(how, "bequeaths")) {
        keep_little();
        keep_much();
        if (fork() == 0)
            keep_own();
        wait(NULL);
    } else if (!strcmp(how, "works")) {
        last_work(0.05);
    } else if (!strcmp(how, "fills")) {
        return fill_disk_without_rights(atoi(detail));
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
