/* Churns a steady heap of 8 MiB for long, and then holds 5 MiB more for three moments. */
#include <stdlib.h>

enum { BLOCKS = 8192 };
static void *volatile ring[BLOCKS];

static void churn(long steps)
{
    for (long i = 0; i < steps; i++) {
        free(ring[i % BLOCKS]);
        ring[i % BLOCKS] = malloc(1024);
    }
}

int main(void)
{
    churn(4000000);
    for (int round = 0; round < 3; round++) {
        void *volatile spike = malloc(5 << 20);
        free(spike);
        churn(100000);
    }
}
