// leaks: 90 bytes in 1 blocks from leak_in_frame
// A sleeping thread's stack is a root only from its stack pointer up.
#include "case.h"

static volatile int ready;

NOINLINE __attribute__((zero_call_used_regs("all"))) void leak_in_frame(void)
{
    void *volatile frame[4096];
    frame[0] = malloc(90);
    (void)frame[0];
}

static void *worker(void *unused)
{
    leak_in_frame();
    ready = 1;
    sleep_for_ever();
}

int main(void)
{
    start_thread(worker, NULL);
    wait_until(&ready, 1);
    return 0;
}
