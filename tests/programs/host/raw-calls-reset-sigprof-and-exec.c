/* Uses syscall(), as sandboxes do: resets every signal, even those that glibc keeps for itself,
 * reads ITIMER_PROF and execs. */
#include "host.h"

#include <signal.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>

int main(int argc, char **argv)
{
    long default_action[4] = {0};
    struct itimerval timer;
    for (int number = 1; number < NSIG; number++) {
        long now[4] = {1};
        if (number == SIGKILL || number == SIGSTOP)
            continue;
        CHECK(syscall(SYS_rt_sigaction, number, default_action, NULL, sizeof(long)) == 0);
        CHECK(syscall(SYS_rt_sigaction, number, NULL, now, sizeof(long)) == 0 && !now[0]);
    }
    work_ms(50);
    CHECK(syscall(SYS_getitimer, ITIMER_PROF, &timer) == 0 && !timerisset(&timer.it_value));
    if (argc > 1)
        return 0;
    if (fork() == 0) {
        syscall(SYS_execve, argv[0], (char *[]){argv[0], "again", NULL}, (char *[]){NULL});
        _exit(1);
    }
    int status;
    CHECK(wait(&status) > 0 && status == 0);
    return 0;
}
