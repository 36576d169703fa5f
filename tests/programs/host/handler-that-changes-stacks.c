/* As in .NET, a handler goes on on another stack, unblocks a signal there, and returns through the
 * frames that it left on the signal stack. With RUNTIME it looks like .NET, and has a big one. */
#include "host.h"

#include <signal.h>
#include <ucontext.h>

#ifdef RUNTIME
int DotNetRuntimeInfo;
static char signal_stack[1 << 17];
#else
static char signal_stack[1 << 15];
#endif

static char other_stack[1 << 17];
static ucontext_t in_handler, elsewhere;

static void work_elsewhere(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGRTMIN);
    CHECK(pthread_sigmask(SIG_UNBLOCK, &signals, NULL) == 0);
    burn_ms(100);
}

static void handler(int number)
{
    volatile int kept = number;
    CHECK(getcontext(&elsewhere) == 0);
    elsewhere.uc_stack = (stack_t){.ss_sp = other_stack, .ss_size = sizeof other_stack};
    elsewhere.uc_link = &in_handler;
    makecontext(&elsewhere, work_elsewhere, 0);
    CHECK(swapcontext(&in_handler, &elsewhere) == 0 && kept == SIGUSR1);
}

int main(void)
{
    CHECK(sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof signal_stack}, NULL) ==
          0);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
    raise(SIGUSR1);
    work_ms(30);
    return 0;
}
