/* Frees a heap that the allocator will want to keep, prints its resident MiB, and waits for ever in
 * the way that its argument names. */
#include "shapes.h"

#include <linux/futex.h>
#include <poll.h>
#include <pty.h>
#include <semaphore.h>
#include <signal.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>

static void *wait_on_condition(void *unused)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
    pthread_mutex_lock(&mutex);
    for (;;)
        pthread_cond_wait(&condition, &mutex);
    return unused;
}

static void *end_when_told(void *go)
{
    while (sem_wait(go)) {
    }
    return NULL;
}

/* By a call that hprof does not see. */
static void wait_unseen(int time_ms)
{
    syscall(SYS_futex, &(int){0}, FUTEX_WAIT, 0,
            time_ms ? &(struct timespec){time_ms / 1000, time_ms % 1000 * 1000000L} : NULL);
}

static void ignore(int number)
{
    (void)number;
}

static void wait_for_input(const char *way)
{
    int ends[2];
    char byte;
    uint64_t count;
    if (!strcmp(way, "input-accept")) {
        int listener = socket(AF_UNIX, SOCK_STREAM, 0);
        CHECK(!bind(listener, &(struct sockaddr){.sa_family = AF_UNIX}, sizeof(sa_family_t)));
        CHECK(!listen(listener, 1));
        accept(listener, NULL, NULL);
    } else if (!strcmp(way, "input-recv")) {
        CHECK(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
        recv(ends[0], &byte, 1, 0);
    } else if (!strcmp(way, "input-terminal")) {
        CHECK(!openpty(&ends[1], &ends[0], NULL, NULL, NULL) && read(ends[0], &byte, 1) == 1);
    } else if (!strcmp(way, "input-event")) {
        CHECK(read(eventfd(0, 0), &count, sizeof count) > 0);
    } else if (!strcmp(way, "input-ticks")) {
        int timer = timerfd_create(CLOCK_MONOTONIC, 0);
        timerfd_settime(timer, 0, &(struct itimerspec){{0, 100000000}, {0, 100000000}}, NULL);
        while (read(timer, &count, sizeof count) > 0) {
        }
    } else {
        if (strstr(way, "signal")) {
            signal(SIGALRM, ignore);
            ualarm(200000, 0);
        }
        CHECK(!pipe(ends) && read(ends[0], &byte, 1) == 1);
    }
}

int main(int argc, char **argv)
{
    const char *way = argc > 1 ? argv[1] : "";
    if (strstr(way, "after-a-join")) {
        sem_t go;
        sem_init(&go, 0, 0);
        pthread_t brief = start_thread(end_when_told, &go);
        sem_post(&go);
        pthread_join(brief, NULL);
    }
    if (strstr(way, "condition"))
        start_thread(wait_on_condition, NULL);
    size_t bytes = (strstr(way, "unseen") ? 256 : strstr(way, "modest") ? 20 : 32) * MIB;
    fill_and_free_twice(bytes);
    if (!strcmp(way, "unseen-again")) {
        wait_unseen(3200);
        list_delete(list_new(bytes, 256 * KIB));
    } else if (!strcmp(way, "unseen-after-a-fork") && !fork()) {
        _exit(0);
    }
    printf("%zu\n", resident_mib());
    fflush(stdout);
    if (!strcmp(way, "sleep"))
        sleep(1000);
    else if (!strcmp(way, "sleep-until"))
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &(struct timespec){INT32_MAX}, NULL);
    else if (!strcmp(way, "poll"))
        poll(NULL, 0, -1);
    else if (!strcmp(way, "select"))
        select(0, NULL, NULL, NULL, NULL);
    else if (!strcmp(way, "epoll"))
        epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, -1);
    else if (!strcmp(way, "pause"))
        pause();
    else if (!strcmp(way, "short-waits"))
        while (poll(NULL, 0, 100) == 0) {
        }
    else if (strstr(way, "input"))
        wait_for_input(way);
    else if (strstr(way, "unseen"))
        wait_unseen(0);
    else
        wait_on_condition(NULL);
    return 1;
}
