/* sleepers scan|signal: threads sleep, and are stopped again and again by a leak check or by
 * SIGSTOP. Prints how many sleeps failed. */
#define _GNU_SOURCE
#include "../leaks/case.h"

#include <dlfcn.h>
#include <hprof.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/wait.h>

enum { SLEEPERS = 16, STOPS = 400, SLEEP_SECONDS = 1000, PAUSE_US = 1000 };
enum { SIGNAL_STACK_BYTES = 128 * 1024 };

static atomic_int interrupted;

static void *sleep_on(void *unused)
{
    while (sleep(SLEEP_SECONDS))
        interrupted++;
    return unused;
}

static void do_nothing(int number)
{
    (void)number;
}

static void stop_by_scans(void)
{
    __typeof__(hprof_check_leaks) *check = dlsym(RTLD_DEFAULT, "hprof_check_leaks");
    for (int i = 0; i < STOPS; i++)
        REQUIRE(check(&(struct hprof_leaks){0}) == 0);
}

static void stop_by_signals(void)
{
    if (fork() == 0) {
        for (int i = 0; i < 2 * STOPS; i++) {
            kill(getppid(), i % 2 ? SIGCONT : SIGSTOP);
            usleep(PAUSE_US);
        }
        _exit(0);
    }
    REQUIRE(wait(NULL) > 0);
}

/* So that an EINTR might be the program's own. The sleepers block the one on the signal stack. */
static void handle_signals(void)
{
    static char stack[SIGNAL_STACK_BYTES];
    REQUIRE(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL) == 0);
    signal(SIGUSR1, do_nothing);
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = do_nothing, .sa_flags = SA_ONSTACK}, NULL);
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGUSR2);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
}

int main(int argc, char **argv)
{
    handle_signals();
    for (int i = 0; i < SLEEPERS; i++)
        REQUIRE(pthread_create(&(pthread_t){0}, NULL, sleep_on, NULL) == 0);
    if (argc > 1 && !strcmp(argv[1], "signal"))
        stop_by_signals();
    else
        stop_by_scans();
    printf("%d interrupted\n", interrupted);
    return 0;
}
