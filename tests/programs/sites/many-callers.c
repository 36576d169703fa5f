/* One site loses 8,000 blocks under 40 callers. Another loses one. */
#include <stdlib.h>

static void *volatile sink;

#define STEP(name, work)                                                      \
    __attribute__((noinline)) static void name(void)                          \
    {                                                                         \
        void *kept = sink; /* in a register, so that the frame is not thin */ \
        work;                                                                 \
        sink = kept;                                                          \
    }
#define TEN_TIMES(work) work, work, work, work, work, work, work, work, work, work

STEP(lose_many, for (int i = 0; i < 200; i++) sink = malloc(50))
STEP(second, lose_many())
STEP(third, second())
STEP(fourth, third())
STEP(lose_one, sink = malloc(1000))

int main(void)
{
    lose_one();
    TEN_TIMES(fourth()), TEN_TIMES(fourth()), TEN_TIMES(fourth()), TEN_TIMES(fourth());
}
