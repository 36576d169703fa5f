/* The only pointer to a block of 50 bytes lies at an odd address, across a page boundary. */
#include "../leaks/case.h"

static char *volatile packed;

HELPER void fill(void)
{
    void *block = malloc(50);
    packed = calloc(1, 20000);
    memcpy(packed + 4093, &block, sizeof block);
}

int main(void)
{
    fill();
    scrub();
    return 0;
}
