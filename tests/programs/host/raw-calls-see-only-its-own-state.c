/* Reads its signal actions and its signal stack through syscall(). */
#include "host.h"

#include <signal.h>
#include <sys/syscall.h>

static void handle(int number)
{
    (void)number;
}

int main(void)
{
    enum { HANDLER, MASK = 3, WORDS };
    static char own[32 << 10];
    long action[WORDS];
    for (int number = 1; number < NSIG; number++) {
        CHECK(syscall(SYS_rt_sigaction, number, NULL, action, sizeof(long)) == 0);
        CHECK(action[HANDLER] == (long)SIG_DFL || action[HANDLER] == (long)SIG_IGN);
        CHECK(syscall(SYS_rt_sigaction, number, NULL, action, sizeof(int)) == -1);
    }

    stack_t stack;
    CHECK(syscall(SYS_sigaltstack, NULL, &stack) == 0 && stack.ss_flags == SS_DISABLE);
    stack = (stack_t){.ss_sp = own, .ss_size = sizeof own};
    CHECK(syscall(SYS_sigaltstack, &stack, NULL) == 0);
    CHECK(sigaltstack(NULL, &stack) == 0 && stack.ss_sp == own);

    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle, .sa_flags = SA_ONSTACK}, NULL);
    CHECK(syscall(SYS_rt_sigaction, SIGUSR1, NULL, action, sizeof(long)) == 0);
    CHECK(action[HANDLER] == (long)handle && !action[MASK]);
    return 0;
}
