/* Goes past libc, as Go's runtime does: resets SIGPROF, reads ITIMER_PROF and execs. */
#include "host.h"

#include <signal.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>

int main(int argc, char **argv)
{
    long default_action[4] = {0};
    struct itimerval timer;
    CHECK(syscall(SYS_rt_sigaction, SIGPROF, default_action, NULL, sizeof(long)) == 0);
    work_ms(50);
    CHECK(syscall(SYS_getitimer, ITIMER_PROF, &timer) == 0 && !timerisset(&timer.it_value));
    if (argc > 1)
        return 0;
    /* A raw exec writes no profile, so a child does it. */
    if (fork() == 0) {
        syscall(SYS_execve, argv[0], (char *[]){argv[0], "again", NULL}, (char *[]){NULL});
        _exit(1);
    }
    int status;
    CHECK(wait(&status) > 0 && status == 0);
    return 0;
}
