/* Holds a block in a variable, runs the command in its argument, and then leaks a block. */
#include <stdlib.h>

void *volatile the_holder;
static void *volatile lost;

#ifdef PADDED
void padding(void)
{
    __asm__ volatile(".fill 4000, 4, 0");
}
#endif

static __attribute__((noinline)) void lose_block(void)
{
    lost = malloc(1 << 20); /* the line */
    lost = NULL;
}

int main(int argc, char **argv)
{
    the_holder = malloc(1 << 20);
    int status = argc > 1 ? system(argv[1]) : 0;
    lose_block();
    return status != 0;
}
