/* Signals that a program sends to itself and survives: a SIGABRT whose handler returns, and a
 * SIGTERM with the default action that another thread waits for. */
#define _GNU_SOURCE
#include "host.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>

enum { ROUNDS = 2000 };

static volatile sig_atomic_t handled;
static sigset_t awaited;
static sem_t received;

static void count(int number)
{
    handled += number == SIGABRT;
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
    CHECK(signal(SIGABRT, SIG_DFL) == count);

    sigemptyset(&awaited);
    sigaddset(&awaited, SIGTERM);
    CHECK(pthread_sigmask(SIG_BLOCK, &awaited, NULL) == 0 && sem_init(&received, 0, 0) == 0);
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, receive, NULL) == 0);
    for (int round = 0; round < ROUNDS; round++)
        CHECK(kill(getpid(), SIGTERM) == 0 && sem_wait(&received) == 0);
    return pthread_join(thread, NULL);
}
