/* Exits on an array in main's frame, while a frame below the array holds a block. Link it with
 * switch-library.c. */
#include "../leaks/case.h"

void jump_to_stack(void *sp, void (*function)(void));

static void fiber_main(void)
{
    exit(0);
}

HELPER void fill(void *volatile *slot)
{
    *slot = malloc(100);
}

HELPER void hold_and_switch(void *sp)
{
    void *volatile local;
    fill(&local);
    scrub();
    jump_to_stack(sp, fiber_main);
    free(local);
}

int main(void)
{
    _Alignas(16) char array[65536] = {0};
    hold_and_switch(array + sizeof array - 16);
    return 1;
}
