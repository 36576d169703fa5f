/* Signals that a program sends to itself and survives: a SIGABRT whose handler returns, an abort
 * whose handler passes it on to an older one that jumps, and a SIGTERM with the default action that
 * another thread waits for. */
#define _GNU_SOURCE
#include "host.h"

#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>

enum { ROUNDS = 2000 };

static volatile sig_atomic_t handled;
static sigset_t awaited;
static sem_t received;

static void count(int number)
{
    handled += number == SIGABRT;
}

static sigjmp_buf recovery;

static void recover(int number)
{
    siglongjmp(recovery, number);
}

static void pass_on(int number)
{
    signal(number, recover);
    raise(number);
}

static void *receive(void *unused)
{
    for (int round = 0, number = 0; round < ROUNDS; round++)
        CHECK(sigwait(&awaited, &number) == 0 && sem_post(&received) == 0);
    return unused;
}

int main(void)
{
    struct sigaction found;
    CHECK(sigaction(SIGABRT, &(struct sigaction){.sa_handler = count}, NULL) == 0);
    CHECK(raise(SIGABRT) == 0 && kill(getpid(), SIGABRT) == 0 && handled == 2);
    CHECK(sigaction(SIGABRT, NULL, &found) == 0);
    CHECK(found.sa_handler == count && !(found.sa_flags & SA_SIGINFO));
    CHECK(signal(SIGABRT, pass_on) == count);
    if (!sigsetjmp(recovery, 1))
        abort();

    struct sigaction once = {.sa_handler = count, .sa_flags = SA_RESETHAND};
    CHECK(sigaction(SIGABRT, &once, NULL) == 0 && raise(SIGABRT) == 0);
    CHECK(sigaction(SIGABRT, NULL, &found) == 0);
    CHECK(found.sa_handler == SIG_DFL && !(found.sa_flags & SA_SIGINFO));

    sigemptyset(&awaited);
    sigaddset(&awaited, SIGTERM);
    CHECK(pthread_sigmask(SIG_BLOCK, &awaited, NULL) == 0 && sem_init(&received, 0, 0) == 0);
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, receive, NULL) == 0);
    for (int round = 0; round < ROUNDS; round++)
        CHECK(kill(getpid(), SIGTERM) == 0 && sem_wait(&received) == 0);
    return pthread_join(thread, NULL);
}
