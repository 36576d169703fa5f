/* Keeps BLOCKS blocks of 1 KiB, allocated in a function that only debug information can name. */
#include <stdlib.h>

#ifndef BLOCKS
#define BLOCKS 1
#endif

void *blocks[BLOCKS];

static inline __attribute__((always_inline)) void *make_block(void)
{
    return malloc(1024);
}

__attribute__((noinline)) void fill(void)
{
    for (int i = 0; i < BLOCKS; i++)
        blocks[i] = make_block();
}

int main(void)
{
    fill();
    return 0;
}
