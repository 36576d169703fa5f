/* Forks eight children that end together, and loses records in the way that its argument names.
 * A second argument adds that many children that do nothing. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CHILDREN = 8, GENERATIONS = 260 };

static void *volatile record;
static const char *way;

static bool is(const char *name)
{
    return !strcmp(way, name);
}

static __attribute__((noinline)) void make_record(void)
{
    record = malloc(500);
}

static void *volatile *volatile holder;

static __attribute__((noinline)) void make_holder(void)
{
    holder = malloc(sizeof *holder);
    *holder = record;
}

static __attribute__((noinline)) void scrub_stack(void)
{
    char bytes[4096];
    explicit_bzero(bytes, sizeof bytes);
}

static void wait_for_all(void)
{
    while (wait(NULL) > 0) {
    }
}

static void fork_idly(int times)
{
    for (int i = 0; i < times; i++) {
        pid_t child = fork();
        if (!child)
            _exit(0);
        waitpid(child, NULL, 0);
    }
}

static void *sleep_on(void *unused)
{
    pause();
    return unused;
}

/* Returns in a remote descendant, whose parent had a second thread. */
static void descend(void)
{
    for (int left = GENERATIONS; left-- > 0;) {
        pthread_t thread;
        if (!left && pthread_create(&thread, NULL, sleep_on, NULL) != 0)
            abort();
        if (fork()) {
            wait_for_all();
            _exit(0);
        }
    }
}

static void be_child(const int gate[2])
{
    if (is("own") || is("grandchildren"))
        make_record();
    record = NULL;
    holder = NULL;
    close(gate[1]);
    if (is("grandchildren") && fork())
        wait_for_all();
    char byte;
    if (read(gate[0], &byte, 1) != 0)
        abort();
}

int main(int argc, char **argv)
{
    int gate[2];
    if (argc < 2 || pipe(gate) != 0)
        return 9;
    way = argv[1];
    int idle_forks = argc > 2 ? atoi(argv[2]) : 0;
    if (is("remote")) {
        fork_idly(idle_forks);
        make_record();
        descend();
        make_record();
        record = NULL;
        scrub_stack();
        return 0;
    }
    if (is("before") || is("bare") || is("silenced") || is("daemon") || is("dropped") || is("held"))
        make_record();
    if (is("held"))
        make_holder();
    if (!is("dropped"))
        record = NULL;
    for (int i = 0; i < CHILDREN; i++) {
        if (i == 1)
            fork_idly(idle_forks);
        if (is("anew")) {
            free(record);
            make_record();
        }
        if (!(is("bare") ? _Fork() : fork())) {
            be_child(gate);
            scrub_stack();
            return 0;
        }
    }
    close(gate[1]);
    wait_for_all();
    free((void *)holder);
    /* As if the children had been killed between their claims and their reports. */
    if (is("silenced") && system("truncate --size=0 \"$HPROF_RUN_FOLDER\"/*.verdict") != 0)
        return 9;
    if (is("daemon"))
        _exit(0);
    scrub_stack();
    return 0;
}
