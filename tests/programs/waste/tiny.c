/* Once sampling is at its sparsest: many tiny blocks, and a tenth as many that have most bytes. */
#include <stdlib.h>

#define FRAME __attribute__((noinline, noipa))

static void *volatile sink;

FRAME static void tiny(void)
{
    for (int i = 0; i < 10; i++)
        free(sink = malloc(8));
    sink = NULL;
}

FRAME static void wide(void)
{
    free(sink = malloc(1000));
    sink = NULL;
}

int main(void)
{
    for (int i = 0; i < 7000; i++)
        free(sink = malloc(100000));
    for (int i = 0; i < 600000; i++) {
        tiny();
        wide();
    }
}
