/* Old blocks of two tenants, then young ones, and a dump. */
#include <hprof.h>
#include <stdlib.h>
#include <unistd.h>

#define FRAME __attribute__((noinline, noipa))

static void *volatile kept[300];
static int count;

FRAME static void old(int blocks)
{
    while (blocks--)
        kept[count++] = malloc(1000);
}

FRAME static void young(int blocks)
{
    while (blocks--)
        kept[count++] = malloc(500);
}

int main(void)
{
    for (volatile int tenant = 0; tenant < 2; tenant++) {
        hprof_set_label("tenant", tenant ? "bo" : "al");
        old(tenant ? 30 : 70);
    }
    hprof_set_label("tenant", NULL);
    free(kept[0]);
    usleep(1100000);
    young(100);
}
