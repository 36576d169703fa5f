/* Keeps only a pointer just past each of 100 blocks, and loses the neighbour that follows each. */
#include <stdlib.h>

static char *volatile ends[100];
static void *volatile sink;

__attribute__((noinline)) static void lose(size_t size)
{
    sink = malloc(size);
    sink = NULL;
}

int main(int argc, char **argv)
{
    size_t size = argc > 1 ? strtoul(argv[1], NULL, 0) : 0;
    for (int i = 0; i < 100; i++) {
        ends[i] = (char *)malloc(size) + size;
        lose(size);
    }
    for (int i = 0; i < 4; i++)
        free(sink = malloc(size));
    sink = NULL;
}
