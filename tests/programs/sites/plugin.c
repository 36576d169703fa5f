#include <stdlib.h>

static void *volatile sink;

void NAME(int leaks)
{
    sink = malloc(40);
    if (!leaks)
        free(sink);
    sink = NULL;
}
