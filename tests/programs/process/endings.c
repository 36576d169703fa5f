/* Works, then ends in the way that its argument names. */
#define _GNU_SOURCE
#include "work.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

DEFINE_WORK(work)

static void exit_at_once(int number)
{
    (void)number;
    _exit(7);
}

static void raise_again(int number)
{
    raise(number);
}

static void do_nothing(int number)
{
    (void)number;
}

static void *kill_and_go_on(void *unused)
{
    kill(getpid(), SIGTERM);
    mkdir("survived", S_IRWXU);
    return unused;
}

/* Leaves not one page. */
static void exhaust_memory(void)
{
    static void *volatile last;
    while ((last = malloc(1000))) {
    }
    while (mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) !=
           MAP_FAILED) {
    }
}

static void *outlive_main(void *main_thread)
{
    pthread_join((pthread_t)main_thread, NULL);
    work(0.1);
    return NULL;
}

static void close_stderr(void)
{
    fclose(stderr);
}

static void *exit_from_thread(void *unused)
{
    (void)unused;
    exit(7);
}

int main(int argc, char **argv)
{
    const char *how = argv[1];
    pthread_t thread;
    if (!strcmp(how, "pthread_exit")) {
        pthread_create(&thread, NULL, outlive_main, (void *)pthread_self());
        pthread_exit(NULL);
    }
    work(argc > 3 ? strtod(argv[3], NULL) : 0.1);
    if (!strcmp(how, "_exit"))
        _exit(7);
    if (!strcmp(how, "_Exit"))
        _Exit(7);
    if (!strcmp(how, "exit_group"))
        syscall(SYS_exit_group, 7);
    if (!strcmp(how, "quick_exit"))
        quick_exit(7);
    while (!strcmp(how, "no-descriptors") && dup(STDIN_FILENO) >= 0) {
    }
    if (!strcmp(how, "abort-handled"))
        signal(SIGABRT, do_nothing);
    if (!strcmp(how, "abort-exhausted"))
        exhaust_memory();
    if (!strcmp(how, "kill-in-thread") && !pthread_create(&thread, NULL, kill_and_go_on, NULL))
        pause();
    if (!strncmp(how, "abort", strlen("abort")))
        abort();
    if (!strcmp(how, "fault"))
        *(volatile char *)(long)argc = 0;
    if (!strcmp(how, "daemon"))
        return daemon(1, 1);
    if (!strcmp(how, "chdir") && chdir("/"))
        return 1;
    if (!strcmp(how, "thread")) {
        atexit(close_stderr);
        pthread_create(&thread, NULL, exit_from_thread, NULL);
        pause();
    }
    if (!strcmp(how, "handler")) {
        signal(SIGTERM, exit_at_once);
        raise(SIGTERM);
    }
    if (!strcmp(how, "one-shot")) {
        sigaction(SIGTERM, &(struct sigaction){.sa_handler = raise_again, .sa_flags = SA_RESETHAND},
                  NULL);
        raise(SIGTERM);
    }
    if (!strcmp(how, "raw-reset")) {
        syscall(SYS_rt_sigaction, SIGTERM, (long[4]){0}, NULL, sizeof(long));
        raise(SIGTERM);
    }
    if (!strcmp(how, "signal")) {
        kill(getpid(), (int)strtol(argv[2], NULL, 10));
        pause();
    }
    return 7;
}
