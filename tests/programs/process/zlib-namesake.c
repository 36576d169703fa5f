/* Exports an unrelated function with a NAME of zlib's, as OpenLDAP does crc32, and has stacks
 * enough for a compressed dump. */
#include <stdlib.h>

#ifndef NAME
#define NAME crc32
#endif

void NAME(void)
{
    _Exit(9);
}

static void *volatile sink;

/* NOLINTNEXTLINE(misc-no-recursion) */
static __attribute__((noinline)) void branch(int depth)
{
    if (depth) {
        branch(depth - 1);
        branch(depth - 1);
    }
    sink = malloc(1);
    free(sink);
}

int main(void)
{
    branch(11);
    return 0;
}
