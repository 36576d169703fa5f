// leaks: 40 bytes in 1 blocks from leak_beside_thread
// A thread masks even glibc's own signals, by a raw system call, and holds a block on its stack.
#include "case.h"

#include <signal.h>
#include <sys/syscall.h>

static volatile int ready;

static void *worker(void *unused)
{
    uint64_t all = UINT64_MAX;
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, NULL, sizeof all);
    void *volatile on_stack = malloc(100);
    ready = on_stack != NULL;
    sleep_for_ever();
}

NOINLINE void leak_beside_thread(void)
{
    lose(malloc(40));
}

int main(void)
{
    start_thread(worker, NULL);
    wait_until(&ready, 1);
    leak_beside_thread();
    scrub();
    return 0;
}
