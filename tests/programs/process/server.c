/* Obeys one letter a line, answers each with "ok", and is idle in between. */
#include "work.h"

#include <stdio.h>
#include <string.h>

DEFINE_WORK(serve_a)
DEFINE_WORK(serve_b)

static __attribute__((noinline)) void lose_block(void)
{
    kept_block = malloc(4321);
    kept_block = NULL;
}

static __attribute__((noinline)) void scrub_stack(void)
{
    volatile char pad[16384];
    for (size_t i = 0; i < sizeof pad; i++)
        pad[i] = 0;
}

int main(void)
{
    char line[16] = "";
    do {
        if (line[0] == 'a')
            serve_a(0.1);
        if (line[0] == 'b')
            serve_b(0.1);
        if (line[0] == 'l')
            lose_block();
        scrub_stack();
        puts("ok");
        fflush(stdout);
    } while (fgets(line, sizeof line, stdin));
    return 0;
}
