/* Takes faults on purpose, as collectors and interpreters do: a write barrier, then stack overflows
 * that it jumps out of. */
#include "host.h"

#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>

static char *volatile page;
static sigjmp_buf escape;
static volatile int barrier_faults, overflows;

static void on_fault(int number, siginfo_t *info, void *context)
{
    (void)number, (void)context;
    if (info->si_addr != page)
        siglongjmp(escape, 1);
    barrier_faults++;
    mprotect(page, 1, PROT_READ | PROT_WRITE);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static int descend(int depth)
{
    volatile char frame[256];
    frame[0] = (char)depth;
    for (volatile int i = 0; i < 300; i++) {
    }
    return depth < 0 ? 0 : descend(depth + 1) + frame[0];
}

int main(void)
{
    static char signal_stack[16384];
    struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK}, old;
    setrlimit(RLIMIT_STACK, &(struct rlimit){1 << 20, 1 << 20});
    sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof signal_stack}, NULL);
    CHECK(sigaction(SIGSEGV, &action, &old) == 0 && old.sa_handler == SIG_DFL);
    page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int i = 0; i < 5000; i++) {
        mprotect(page, 1, PROT_READ);
        *(volatile char *)page = 1;
    }
    CHECK(barrier_faults == 5000);
    sigsetjmp(escape, 1);
    if (overflows++ < 30)
        descend(0);
    work_ms(20);
    return 0;
}
