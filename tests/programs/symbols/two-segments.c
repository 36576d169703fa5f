/* To be linked with .hot in an executable segment of its own, as BOLT leaves a program. */
#include <stdlib.h>

#define HOT __attribute__((section(".hot"), noinline, aligned(4096)))

static void *volatile block;

HOT void hot(void)
{
    block = malloc(1 << 20); /* the line */
    block = NULL;
}

HOT void never_called(void)
{
    __asm__ volatile(".fill 200, 4, 0");
}

int main(void)
{
    hot();
    return 0;
}
