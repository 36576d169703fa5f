/* A library that loses a block three frames deep. */
#include <stdlib.h>

static void *volatile sink;

__attribute__((noinline)) static void allocate(void)
{
    sink = malloc(40);
}

__attribute__((noinline)) static void replace(void)
{
    allocate();
    sink = NULL;
}

void lose(void)
{
    replace();
    sink = NULL;
}
