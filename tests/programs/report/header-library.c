/* Allocates through a function that seems to come from an installed library's header. */
#include <stdlib.h>

static void *volatile kept;
static void box_grow(void);

int main(void)
{
    box_grow();
    free(kept);
}

#line 1 "/usr/include/box/box.h"
static __attribute__((noinline)) void box_grow(void)
{
    kept = malloc(5000);
}
