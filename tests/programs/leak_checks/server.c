/* Checks itself again and again, while threads work and others wait in calls that must not fail. */
#include "../leaks/busy.h"
#include "api.h"

#include <poll.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/epoll.h>
#include <time.h>

enum { LONG_MS = 600000 };
enum call { EPOLL, POLL, READ, SLEEP, SEMAPHORE, SIGNAL_WAIT, PAUSE, CALL_COUNT };

static int idle_pipe[2];
static atomic_int waiters;

static void *wait_in(void *call)
{
    struct timespec long_time = {.tv_sec = LONG_MS / 1000};
    struct timespec far_off = {.tv_sec = time(NULL) + long_time.tv_sec};
    struct epoll_event event;
    sem_t never;
    sigset_t unused_signal;
    char byte;
    sem_init(&never, 0, 0);
    sigemptyset(&unused_signal);
    sigaddset(&unused_signal, SIGUSR2);
    waiters++;
    long result = 0;
    switch ((enum call)(intptr_t)call) {
    case EPOLL:
        result = epoll_wait(epoll_create1(0), &event, 1, LONG_MS);
        break;
    case POLL:
        result = poll(NULL, 0, LONG_MS);
        break;
    case READ:
        result = read(idle_pipe[0], &byte, 1);
        break;
    case SLEEP:
        result = nanosleep(&long_time, NULL);
        break;
    case SEMAPHORE:
        result = sem_timedwait(&never, &far_off);
        break;
    case SIGNAL_WAIT:
        result = sigtimedwait(&unused_signal, NULL, &long_time);
        break;
    default:
        result = pause();
    }
    fprintf(stderr, "call %d returned %ld: %m\n", (int)(intptr_t)call, result);
    _exit(3);
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 2 && pipe(idle_pipe) == 0);
    for (intptr_t call = 0; call < CALL_COUNT; call++)
        start_thread(wait_in, (void *)call);
    while (waiters < CALL_COUNT)
        usleep(1000);
    start_busy_threads();
    for (int checks = atoi(argv[1]); checks > 0; checks--) {
        usleep(2000);
        REQUIRE(leaked_blocks() == 0);
    }
    return 0;
}
