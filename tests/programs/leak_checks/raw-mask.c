/* A thread masks even glibc's own signals, by a raw system call, and holds a block: asleep with it
 * on its "stack" or in a "register", or while it is "running". */
#include "sleep.h"

#include <signal.h>
#include <sys/syscall.h>

static volatile int ready;

static void *worker(void *place)
{
    uint64_t all = UINT64_MAX;
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, NULL, sizeof all);
    int sleeps = strcmp(place, "running"), uses_stack = strcmp(place, "register");
    int locked = locked_descriptor();
    uintptr_t block = hidden_alloc(100);
    scrub();
    block = ~block;
    volatile uintptr_t on_stack = uses_stack ? block : 0;
    ready = 1;
    for (;;) {
        __asm__ volatile("" : "+r"(block) : "m"(on_stack));
        if (sleeps)
            flock(locked, LOCK_EX);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 2);
    start_thread(worker, argv[1]);
    wait_until(&ready, 1);
    return 0;
}
