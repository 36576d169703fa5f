/* Frees a block twice, and frees what is no block. The heap must stay sound. */
#include "../leaks/case.h"

static void (*volatile release)(void *) = free;

NOINLINE void *make_block(size_t size)
{
    void *volatile block = malloc(size);
    return block;
}

NOINLINE void free_again(void *block)
{
    release(block);
    sink = NULL;
}

NOINLINE void free_inside(char *block)
{
    release(block + 16);
    sink = NULL;
}

int main(void)
{
    void *block = make_block(64);
    release(block);
    for (volatile int i = 0; i < 3; i++)
        free_again(block);
    char *first = make_block(64), *second = make_block(64);
    REQUIRE(first != second);
    free_inside(first);
    free(first);
    free(second);
    puts("sound");
    return 0;
}
