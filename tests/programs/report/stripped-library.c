/* A library whose two entry points allocate in one hidden function, or with PROGRAM its user. */
#include <stdlib.h>

int library_open(void);
int library_read(void);

#ifdef PROGRAM
int main(void)
{
    return library_open() + library_read();
}
#else
static void *volatile sink;

static __attribute__((noinline)) void hidden(void)
{
    sink = malloc(7000);
}

int library_open(void)
{
    hidden();
    return !sink;
}

int library_read(void)
{
    hidden();
    return sink ? 0 : 2;
}
#endif
