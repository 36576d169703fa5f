/* Spends about a quarter of its time inside execs that fail. */
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000L + now.tv_nsec;
}

int main(void)
{
    puts("ok");
    fflush(stdout);
    for (;;) {
        long start_ns = now_ns();
        execlp("no-such-program", "none", NULL);
        for (long end_ns = now_ns(); now_ns() < end_ns + 3 * (end_ns - start_ns);)
            ;
    }
}
