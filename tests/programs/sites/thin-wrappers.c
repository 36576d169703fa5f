/* Loses a block behind six wrappers, none of which ends in a jump. */
#include <stdlib.h>
#include <string.h>

#define WRAPPER(name, inner)                                 \
    static __attribute__((noinline)) void *name(size_t size) \
    {                                                        \
        void *block = inner(size);                           \
        __asm__ volatile("" : "+r"(block));                  \
        return block;                                        \
    }

WRAPPER(first, malloc)
WRAPPER(second, first)
WRAPPER(third, second)
WRAPPER(fourth, third)
WRAPPER(fifth, fourth)
WRAPPER(sixth, fifth)

static void *volatile sink;

static __attribute__((noinline)) void guilty(size_t size)
{
    sink = sixth(size);
    sink = NULL;
}

static __attribute__((noinline)) void scrub_stack(void)
{
    char bytes[16384];
    explicit_bzero(bytes, sizeof bytes);
}

int main(int argc, char **argv)
{
    (void)argv;
    guilty(100 * (size_t)argc);
    scrub_stack();
    return 0;
}
