/* A preloaded library that stands in for the clock as libfaketime does: it sets itself up on first
 * use, allocates meanwhile, and must not be entered again then. */
#include <stdlib.h>
#include <time.h>

static enum { NEW, STARTING, READY } volatile state;

__attribute__((constructor)) static void start(void)
{
    if (state == STARTING)
        abort();
    if (state == READY)
        return;
    state = STARTING;
    void *volatile block = malloc(1 << 22);
    free(block);
    state = READY;
}

int clock_gettime(clockid_t clock, struct timespec *time)
{
    (void)clock;
    start();
    *time = (struct timespec){.tv_sec = 1};
    return 0;
}
