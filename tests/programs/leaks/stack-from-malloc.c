// leaks: 40 bytes in 1 blocks from fill
// A running thread's stack is part of a heap block. Its live frames and the rest of the block keep blocks; its dead frames do not.
#include "case.h"

struct task {
    void *volatile before;
    char stack[1 << 18];
    void *volatile after;
};

static volatile int ready;

HELPER void fill(void *volatile *slot, size_t size)
{
    *slot = malloc(size);
}

HELPER void leave_in_dead_frame(void)
{
    void *volatile slots[16384];
    fill(&slots[0], 40);
}

static void *worker(void *unused)
{
    void *volatile local;
    fill(&local, 100);
    leave_in_dead_frame();
    scrub();
    ready = 1;
    sleep_for_ever();
}

HELPER void start_task(void)
{
    struct task *task = malloc(sizeof *task);
    fill(&task->before, 200);
    fill(&task->after, 400);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    REQUIRE(pthread_attr_setstack(&attributes, task->stack, sizeof task->stack) == 0);
    pthread_t thread;
    REQUIRE(pthread_create(&thread, &attributes, worker, NULL) == 0);
}

int main(void)
{
    start_task();
    wait_until(&ready, 1);
    scrub();
    return 0;
}
