/* thread-ends exit|cancel|suspend: disturbs threads while their destructors run, then forks.
 * exit: a handler calls pthread_exit. cancel: they are cancelled asynchronously. suspend: as a
 * collector does, it stops another thread in a handler and waits for the ending one to answer. */
#define _GNU_SOURCE
#include "../malloc/shapes.h"

#include <dlfcn.h>
#include <malloc.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

enum { THREADS = 200, SUSPENSIONS = 20, BLOCKS = 2000, STEP_NS = 500 };

static pthread_key_t key;
static timer_t timer;
static long delay_ns;
static atomic_bool is_ending, has_answered;
static sem_t is_ready, may_end, is_suspended, may_resume;

static void wait_for(sem_t *semaphore)
{
    while (sem_wait(semaphore) != 0) {
    }
}

static void fill_caches(void)
{
    void *volatile blocks[BLOCKS];
    for (int i = 0; i < BLOCKS; i++)
        blocks[i] = malloc(16 + i % 128 * 16);
    for (int i = 0; i < BLOCKS; i++)
        free(blocks[i]);
}

/* Only out of the allocator: the end of libc's own code for a thread cannot run twice. */
static void leave(int number, siginfo_t *info, void *context)
{
    const mcontext_t *registers = &((ucontext_t *)context)->uc_mcontext;
#ifdef __x86_64__
    void *pc = (void *)registers->gregs[REG_RIP];
#else
    void *pc = (void *)registers->pc;
#endif
    struct dl_find_object here, allocator;
    if (!_dl_find_object(pc, &here) && !_dl_find_object(malloc, &allocator) &&
        here.dlfo_link_map == allocator.dlfo_link_map)
        pthread_exit(NULL);
}

static void start_timer(void *unused)
{
    timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = delay_ns}, NULL);
}

static void *end_under_timer(void *unused)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGUSR1};
    event._sigev_un._tid = gettid();
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    fill_caches();
    pthread_setspecific(key, &key);
    return unused;
}

static void *exit_at_once(void *unused)
{
    pthread_exit(unused);
}

static void exit_in_handlers(void)
{
    /* The first one loads the unwinder. */
    pthread_join(start_thread(exit_at_once, NULL), NULL);
    pthread_key_create(&key, start_timer);
    sigaction(SIGUSR1, &(struct sigaction){.sa_sigaction = leave, .sa_flags = SA_SIGINFO}, NULL);
    for (long i = 1; i <= THREADS; i++) {
        delay_ns = i * STEP_NS;
        pthread_join(start_thread(end_under_timer, NULL), NULL);
        timer_delete(timer);
    }
}

static void *end_cancellably(void *unused)
{
    fill_caches();
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
    is_ending = true;
    return unused;
}

static void cancel_ending_threads(void)
{
    for (int i = 0; i < THREADS; i++) {
        is_ending = false;
        pthread_t thread = start_thread(end_cancellably, NULL);
        while (!is_ending) {
        }
        pthread_cancel(thread);
        pthread_join(thread, NULL);
    }
}

static void suspend(int number)
{
    sem_post(&is_suspended);
    wait_for(&may_resume);
}

static void answer(int number)
{
    has_answered = true;
}

static void *hold_locks_often(void *unused)
{
    while (!is_ending)
        malloc_trim(0);
    return unused;
}

static void *end_on_request(void *unused)
{
    fill_caches();
    sem_post(&is_ready);
    wait_for(&may_end);
    return unused;
}

static void suspend_around_ending_threads(void)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = suspend}, NULL);
    signal(SIGUSR2, answer);
    pthread_t holder = start_thread(hold_locks_often, NULL);
    for (int i = 0; i < SUSPENSIONS; i++) {
        pthread_t thread = start_thread(end_on_request, NULL);
        wait_for(&is_ready);
        pthread_kill(holder, SIGUSR1);
        wait_for(&is_suspended);
        sem_post(&may_end);
        usleep(2000);
        has_answered = false;
        pthread_kill(thread, SIGUSR2);
        /* A thread that has ended has no clock. */
        for (clockid_t clock; !has_answered && pthread_getcpuclockid(thread, &clock) == 0;)
            usleep(1000);
        sem_post(&may_resume);
        pthread_join(thread, NULL);
    }
    is_ending = true;
    pthread_join(holder, NULL);
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    sem_t *semaphores[] = {&is_ready, &may_end, &is_suspended, &may_resume, NULL};
    for (sem_t **semaphore = semaphores; *semaphore; semaphore++)
        sem_init(*semaphore, 0, 0);
    if (!strcmp(argv[1], "exit"))
        exit_in_handlers();
    else if (!strcmp(argv[1], "cancel"))
        cancel_ending_threads();
    else
        suspend_around_ending_threads();
    /* It needs every lock of the allocator's. */
    if (fork() == 0)
        _exit(0);
    return wait(NULL) < 0;
}
