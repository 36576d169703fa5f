/* Builds many strings by copying each onto a longer one, and prints how many bytes that copied. */
#include <stdio.h>
#include <stdlib.h>

static void *volatile sink;

int main(void)
{
    size_t copied = 0;
    for (int round = 0; round < 4000; round++) {
        void *block = NULL;
        for (size_t size = 100; size <= 10000; size += 100) {
            sink = malloc(size);
            free(block);
            block = sink;
            copied += size - 100;
        }
        free(block);
    }
    printf("%zu\n", copied);
}
