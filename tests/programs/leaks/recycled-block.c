// leaks: 60 bytes in 1 blocks from leak_through_reuse
// A new block that the program never writes to does not inherit the pointers of the one freed before.
#include "case.h"

static void *volatile reused;

NOINLINE void leak_through_reuse(void)
{
    void *volatile *owner = malloc(256);
    owner[9] = malloc(60);
    free((void *)owner);
    reused = malloc(256);
}

int main(void)
{
    leak_through_reuse();
    scrub();
    return 0;
}
