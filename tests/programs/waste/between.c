/* Temporary blocks with and without another block's free before their own, and a block that grows
 * as a container's does. */
#include <stdlib.h>

#define FRAME __attribute__((noinline, noipa))

enum { ROUNDS = 100000, BYTES = 64 };

static void *volatile sink;

FRAME static void at_once(void)
{
    free(sink = malloc(BYTES));
}

FRAME static void after_another(void *other)
{
    sink = malloc(BYTES);
    free(other);
    free(sink);
}

FRAME static void resized(void *block, void *other)
{
    sink = realloc(block, BYTES);
    free(other);
    free(sink);
}

FRAME static void *doubled(void *old, size_t bytes)
{
    sink = malloc(bytes);
    free(old);
    return sink;
}

int main(void)
{
    for (int i = 0; i < ROUNDS; i++) {
        at_once();
        after_another(malloc(1));
        resized(malloc(1), malloc(1));
        void *block = NULL;
        for (volatile size_t times = 1; times <= 2; times++)
            block = doubled(block, times * BYTES);
        free(block);
    }
}
