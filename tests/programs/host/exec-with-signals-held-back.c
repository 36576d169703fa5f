/* Works and then execs while signals are held back: by a system call, as language runtimes do, or
 * inside a handler on a small stack, as a program that restarts itself does. */
#include "host.h"

#include <signal.h>
#include <string.h>
#include <sys/syscall.h>

static char *program;

static void restart(int number)
{
    (void)number;
    burn_ms(30);
    execl(program, program, "blocks", NULL);
}

int main(int argc, char **argv)
{
    static char stack[32 << 10];
    program = argv[0];
    if (argc == 1) {
        sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
        sigaction(SIGHUP, &(struct sigaction){.sa_handler = restart, .sa_flags = SA_ONSTACK}, NULL);
        raise(SIGHUP);
    } else if (!strcmp(argv[1], "blocks")) {
        syscall(SYS_rt_sigprocmask, SIG_SETMASK, &(long){-1}, NULL, sizeof(long));
        burn_ms(30);
        execle(program, program, "unblocks", NULL, (char *[]){NULL});
    } else {
        return (int)syscall(SYS_rt_sigprocmask, SIG_SETMASK, &(long){0}, NULL, sizeof(long));
    }
    CHECK(!"past an exec");
}
