// leaks: 0 bytes in 0 blocks
// A guard region faults although /proc lists it as readable. From 2.42 on, glibc puts one into each
// thread's stack. The caller of exit has the fault signals blocked.
#include "case.h"

#include <signal.h>

enum { PAGE = 65536, INSTALL_GUARD = 102 /* older kernels refuse it */, STACK_BYTES = 16 * PAGE };

static volatile int is_running;

static void *idle(void *unused)
{
    is_running = 1;
    sleep_for_ever();
    return unused;
}

HELPER void fill(void)
{
    char *data = map_pages(3 * PAGE, MAP_PRIVATE), *stack = map_pages(STACK_BYTES, MAP_PRIVATE);
    madvise(data + PAGE, PAGE, INSTALL_GUARD);
    madvise(stack, PAGE, INSTALL_GUARD);
    *(void *volatile *)(data + 2 * PAGE) = malloc(100);
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack, STACK_BYTES);
    REQUIRE(pthread_create(&thread, &attributes, idle, NULL) == 0);
}

int main(void)
{
    fill();
    wait_until(&is_running, 1);
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    scrub();
    return 0;
}
