// leaks: 90 bytes in 1 blocks from leak_in_frame
// A new thread exits at once, often while main is still inside clone; main's dead stack is no root.
#include "case.h"

NOINLINE __attribute__((zero_call_used_regs("all"))) void leak_in_frame(void)
{
    void *volatile frame[4096];
    frame[0] = malloc(90);
    (void)frame[0];
}

static void *worker(void *unused)
{
    exit(0);
}

int main(void)
{
    leak_in_frame();
    start_thread(worker, NULL);
    sleep_for_ever();
}
