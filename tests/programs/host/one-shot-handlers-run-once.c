/* Handlers that reset themselves get their arguments, and read back as they do on plain glibc. */
#define _GNU_SOURCE
#include "host.h"

#include <errno.h>
#include <signal.h>

static volatile sig_atomic_t calls, value;

static void count(int number)
{
    calls += number == SIGINT;
}

static void note_value(int number, siginfo_t *info, void *context)
{
    value = number == SIGTERM && context && errno == EDOM ? info->si_value.sival_int : -1;
}

static void never(int number)
{
    _exit(number);
}

int main(void)
{
    sysv_signal(SIGINT, never);
    CHECK(sysv_signal(SIGINT, count) == never);
    raise(SIGINT);
    CHECK(calls == 1 && sysv_signal(SIGINT, count) == SIG_DFL);

    struct sigaction set = {.sa_sigaction = note_value, .sa_flags = SA_SIGINFO | SA_RESETHAND};
    struct sigaction before, after;
    sigaction(SIGTERM, &set, NULL);
    sigaction(SIGTERM, NULL, &before);
    CHECK(before.sa_sigaction == note_value && (before.sa_flags & set.sa_flags) == set.sa_flags);
    errno = EDOM;
    sigqueue(getpid(), SIGTERM, (union sigval){.sival_int = 42});
    sigaction(SIGTERM, NULL, &after);
    CHECK(value == 42 && after.sa_handler == SIG_DFL && after.sa_flags == before.sa_flags);
    return 0;
}
