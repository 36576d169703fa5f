/* Spends much of its time in a PLT stub, whose unwind rule is an expression. */
#include <stdlib.h>
#include <time.h>

enum { CALLS_PER_ROUND = 1000000 };

static __attribute__((noinline)) long call_through_stub(void)
{
    long sum = 0;
    for (int i = 0; i < CALLS_PER_ROUND; i++)
        sum += abs(i & 1);
    return sum;
}

int main(void)
{
    long sum = 0;
    while (clock() < CLOCKS_PER_SEC / 2)
        sum += call_through_stub();
    return sum == 0;
}
