/* Code to symbolize: nested inlining across files, clones, cold parts and a discarded function. */
#include "plain.h"

#include <stdio.h>
#include <stdlib.h>

volatile long sink;

INLINED long middle(long value)
{
    for (long i = 0; i < value; i++)
        sink += innermost(i);
    return sink;
}

static __attribute__((noinline)) long hidden_worker(long value, long factor)
{
    if (value == 12345) {
        fprintf(stderr, "%ld\n", middle(factor));
        abort();
    }
    return middle(value) * factor;
}

#ifdef WITH_UNUSED_CODE
#define TIMES_8(statement) \
    statement statement statement statement statement statement statement statement

/* With --gc-sections its DWARF stays behind at address 0, and is long enough to reach real code. */
void never_called(void)
{
    TIMES_8(TIMES_8(TIMES_8(sink += innermost(sink);)))
}
#endif

__attribute__((noinline)) long exported(long value)
{
    return hidden_worker(value, 7) + hidden_worker(value + 1, 7) + middle(value);
}

int main(int argc, char **argv)
{
    (void)argv;
    return exported(argc) + other_unit(argc) == 1;
}
