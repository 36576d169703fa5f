/* Checks when the allocator's helper thread exists, and forks while other threads allocate under a
 * lock that the fork needs. Prints what went wrong. */
#define _GNU_SOURCE
#include "shapes.h"

#include <dirent.h>
#include <dlfcn.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum { NOBODY = 65534, FORKS = 20 };
static sem_t may_end;
static atomic_bool is_over;

static int thread_count(void)
{
    int count = 0;
    DIR *tasks = opendir("/proc/self/task");
    for (struct dirent *entry; tasks && (entry = readdir(tasks));)
        count += entry->d_name[0] != '.';
    CHECK(tasks && closedir(tasks) == 0);
    return count;
}

/* The kernel lists a thread for a moment after it was joined. */
static void await_one_thread(void)
{
    for (int tries = 0; thread_count() != 1; tries++) {
        CHECK(tries < 2000);
        usleep(10000);
    }
}

static void *wait_for_leave(void *unused)
{
    while (sem_wait(&may_end) != 0) {
    }
    return unused;
}

static void *outlive_main(void *main_thread)
{
    pthread_join(*(pthread_t *)main_thread, NULL);
    return NULL;
}

static void *end_at_once(void *unused)
{
    return unused;
}

static void *end_past_libc(void *unused)
{
    syscall(SYS_exit, 0);
    return unused;
}

static void end_thread(int number)
{
    (void)number;
    pthread_exit(NULL);
}

static _Thread_local bool is_signalled_in_join;
static atomic_int joins;

/* Called by join-hook.c. The library joins its helper in the last thread but one. */
void before_join(void)
{
    joins++;
    if (is_signalled_in_join) {
        is_signalled_in_join = false;
        raise(SIGUSR1);
    }
}

static void *end_under_signal(void *unused)
{
    is_signalled_in_join = true;
    return wait_for_leave(unused);
}

/* The helper is there, and has run, when the work begins. */
static void with_a_thread(void (*work)(void))
{
    pthread_t thread = start_thread(wait_for_leave, NULL);
    CHECK(thread_count() == 3);
    work();
    sem_post(&may_end);
    pthread_join(thread, NULL);
    await_one_thread();
}

static void idle(void)
{
    fill_and_free_twice(16 * MIB);
    usleep(1200000);
}

static void change_user(void)
{
    CHECK(setgid(NOBODY) == 0 && setuid(NOBODY) == 0);
    DIR *tasks = opendir("/proc/self/task");
    for (struct dirent *entry; tasks && (entry = readdir(tasks));) {
        char path[300], line[256];
        snprintf(path, sizeof path, "/proc/self/task/%s/status", entry->d_name);
        FILE *status = entry->d_name[0] == '.' ? NULL : fopen(path, "r");
        while (status && fgets(line, sizeof line, status))
            CHECK(strncmp(line, "Uid:", 4) != 0 || strtol(line + 4, NULL, 10) == NOBODY);
    }
}

static void fork_once(void)
{
    pid_t child = fork();
    if (child == 0) {
        list_delete(list_new(MIB, 100));
        _exit(thread_count() != 1);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static pthread_mutex_t early_mutex = PTHREAD_MUTEX_INITIALIZER;

static void lock_early(void)
{
    pthread_mutex_lock(&early_mutex);
}

static void unlock_early(void)
{
    pthread_mutex_unlock(&early_mutex);
}

/* Straight with libc and before any constructor, so that the handler runs inside the library's. */
static void register_early(void)
{
    extern int __register_atfork(void (*)(void), void (*)(void), void (*)(void), void *);
    void *libc = dlopen("libc.so.6", RTLD_NOW | RTLD_NOLOAD);
    __typeof__(__register_atfork) *with_libc = dlsym(libc, "__register_atfork");
    with_libc(lock_early, unlock_early, unlock_early, NULL);
}
__attribute__((section(".preinit_array"), used)) static void (*const early)(void) = register_early;

static void *allocate_under_mutex(void *unused)
{
    while (!is_over) {
        lock_early();
        list_delete(list_new(30 * KIB, 3000));
        free(realloc(filled(MIB), 3 * MIB));
        unlock_early();
        usleep(100);
    }
    return unused;
}

/* From glibc 2.41, fork takes popen's lock, under which popen allocates once 8 streams are open. */
static void *use_popen(void *unused)
{
    for (int i = 0; i < 9; i++)
        CHECK(popen("exit", "r"));
    while (!is_over)
        pclose(popen("exit", "r"));
    return unused;
}

static void fork_against(void *(*routine)(void *))
{
    pthread_t thread = start_thread(routine, NULL);
    for (int i = 0; i < FORKS; i++) {
        usleep(2000);
        fork_once();
    }
    is_over = 1;
    pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
    static pthread_t main_thread;
    const char *way = argc > 1 ? argv[1] : "";
    sem_init(&may_end, 0, 0);
    if (!strcmp(way, "alone")) {
        idle();
        CHECK(thread_count() == 1);
    } else if (!strcmp(way, "idle")) {
        with_a_thread(idle);
    } else if (!strcmp(way, "setuid")) {
        with_a_thread(change_user);
    } else if (!strcmp(way, "fork")) {
        with_a_thread(fork_once);
    } else if (!strcmp(way, "main-ends-first")) {
        main_thread = pthread_self();
        start_thread(outlive_main, &main_thread);
        pthread_exit(NULL);
    } else if (!strcmp(way, "handler-ends-thread")) {
        sigaction(SIGUSR1, &(struct sigaction){.sa_handler = end_thread}, NULL);
        pthread_t thread = start_thread(end_under_signal, NULL);
        sem_post(&may_end);
        pthread_join(thread, NULL);
        CHECK(joins == 2);
        with_a_thread(fork_once);
    } else if (!strcmp(way, "pool-after-a-burst")) {
        for (int i = 0; i < 40; i++)
            pthread_join(start_thread(end_at_once, NULL), NULL);
        for (int i = 0; i < 4; i++)
            start_thread(wait_for_leave, NULL);
        CHECK(thread_count() >= 1 + 4 + 1);
    } else if (!strcmp(way, "raw-ends")) {
        for (int i = 0; i < 3; i++)
            pthread_join(start_thread(end_past_libc, NULL), NULL);
        await_one_thread();
        with_a_thread(fork_once);
    } else {
        CHECK(!strcmp(way, "fork-against-popen") || !strcmp(way, "fork-against-a-mutex"));
        fork_against(strstr(way, "popen") ? use_popen : allocate_under_mutex);
    }
    return 0;
}
