/* Exports an unrelated crc32, as OpenLDAP does, and has stacks enough for a compressed dump. */
#include <stdlib.h>

void crc32(void)
{
    abort();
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
