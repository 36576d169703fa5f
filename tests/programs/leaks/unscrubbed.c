// leaks: 140 bytes in 2 blocks from leak_by_malloc
// Nothing is scrubbed: what malloc and realloc left behind lies in a sleeper's red zone and in an unused buffer.
#include "case.h"

static volatile int ready;

NOINLINE void leak_by_malloc(void)
{
    lose(malloc(40));
}

NOINLINE void leak_by_realloc(void)
{
    lose(realloc(malloc(8), 100));
}

static void *worker(void *unused)
{
    leak_by_malloc();
    ready = 1;
    sleep_for_ever();
}

HELPER void exit_under_buffer(void)
{
    char unused[4096];
    __asm__ volatile("" : : "r"(unused) : "memory");
    exit(0);
}

int main(void)
{
    start_thread(worker, NULL);
    wait_until(&ready, 1);
    leak_by_realloc();
    exit_under_buffer();
}
