/* A library with one function, whose name and frame size are given when it is compiled. */
#include <stdlib.h>

#ifndef FRAME_BYTES
#define FRAME_BYTES 200
#endif

void *volatile kept;

static __attribute__((noinline)) void NAME(size_t bytes)
{
    volatile char frame[FRAME_BYTES];
    frame[0] = 1;
    kept = malloc(bytes);
    frame[FRAME_BYTES - 1] = frame[0];
    free(kept);
}

void plugin_run(size_t bytes)
{
    NAME(bytes);
    kept = NULL;
}
