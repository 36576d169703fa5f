/* Reads back handlers, masks, pending signals, timers and the signal stack, in the main thread and
 * in a new one. All must be as the program left them, and a lone thread must stay alone. */
#define _GNU_SOURCE
#include "host.h"

#include <pthread.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/single_threaded.h>
#include <sys/stat.h>
#include <sys/time.h>

static void *check_untouched(void *blocked)
{
    work_ms(30);
    sigset_t set;
    sigemptyset(&set);
    pthread_sigmask(SIG_BLOCK, NULL, &set);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            CHECK(action.sa_handler == SIG_DFL && action.sa_flags == 0);
        if (number != SIGKILL && number != SIGSTOP)
            CHECK(sigismember(&set, number) == sigismember(blocked, number));
    }
    CHECK(sigpending(&set) == 0 && sigisemptyset(&set));
    stack_t stack;
    CHECK(sigaltstack(NULL, &stack) == 0 && stack.ss_flags == SS_DISABLE && !stack.ss_sp);
    for (int which = ITIMER_REAL; which <= ITIMER_PROF; which++) {
        struct itimerval timer;
        CHECK(getitimer(which, &timer) == 0 && !timerisset(&timer.it_value));
    }
    return NULL;
}

int main(void)
{
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &none, NULL);
    check_untouched(&none);

    struct stat threads;
    CHECK(__libc_single_threaded);
    CHECK(stat("/proc/self/task", &threads) == 0 && threads.st_nlink == 2 + 1);

    sigprocmask(SIG_SETMASK, &all, NULL);
    int signals = signalfd(-1, &all, SFD_NONBLOCK);
    check_untouched(&all);
    struct signalfd_siginfo info;
    CHECK(read(signals, &info, sizeof info) < 0);
    raise(SIGPROF);
    CHECK(read(signals, &info, sizeof info) == sizeof info && info.ssi_signo == SIGPROF);

    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, check_untouched, &all) == 0);
    pthread_join(thread, NULL);
    CHECK(signal(SIGTERM, SIG_IGN) == SIG_DFL && sysv_signal(SIGTERM, SIG_DFL) == SIG_IGN);
    CHECK(signal(SIGTERM, SIG_DFL) == SIG_DFL);
    return 0;
}
