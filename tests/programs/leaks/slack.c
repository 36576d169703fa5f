// leaks: 70 bytes in 2 blocks from leak_behind_size
// A pointer left past a block's requested size is no root, and a pointer into that slack keeps nothing.
#include "case.h"

static void *volatile shrunk;
static char *volatile past_end;

NOINLINE void leak_behind_size(void)
{
    void *volatile *block = malloc(112);
    block[13] = malloc(50);
    shrunk = realloc((void *)block, 100);
    past_end = (char *)((uintptr_t)memset(malloc(20), 1, 20) + 24);
}

int main(void)
{
    leak_behind_size();
    scrub();
    return 0;
}
