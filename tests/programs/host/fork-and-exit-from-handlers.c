/* A handler forks while its thread allocates, and the child does only what is safe there. Other
 * children come by _Fork, and by a raw clone, and work on. */
#define _GNU_SOURCE
#include "host.h"

#include <signal.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>

static volatile sig_atomic_t forks;

static void await_success(void)
{
    int status;
    CHECK(wait(&status) > 0 && status == 0);
}

static void fork_and_wait(int number)
{
    (void)number;
    if ((forks % 2 ? _Fork() : fork()) == 0)
        _exit(0);
    await_success();
    if (++forks < 20)
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 700}, NULL);
}

int main(void)
{
    for (int raw = 0; raw < 2; raw++) {
        if ((raw ? syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) : _Fork()) == 0) {
            work_ms(20);
            exit(0);
        }
        await_success();
    }
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = fork_and_wait}, NULL);
    raise(SIGALRM);
    while (forks < 20)
        work_ms(1);
    return 0;
}
