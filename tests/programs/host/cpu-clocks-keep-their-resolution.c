/* Times stretches much shorter than a tick with the process's CPU clocks. None may come out as
 * nothing. */
#include "host.h"

static long process_cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static void brief_work(void)
{
    for (volatile int i = 0; i < 200000; i++) {
    }
}

int main(void)
{
    for (int i = 0; i < 50; i++) {
        clock_t before = clock();
        brief_work();
        CHECK(clock() > before);
        long before_ns = process_cpu_ns();
        brief_work();
        CHECK(process_cpu_ns() > before_ns);
    }
    return 0;
}
