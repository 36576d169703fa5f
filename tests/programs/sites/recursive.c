/* Loses a block at each end of a recursion that takes thousands of paths. */
#include <stdlib.h>

static void *volatile sink;

static void descend(int levels)
{
    if (levels) {
        descend(levels - 1);
        descend(levels - 1);
    } else {
        sink = malloc(24);
    }
}

int main(void)
{
    descend(12);
    sink = NULL;
}
