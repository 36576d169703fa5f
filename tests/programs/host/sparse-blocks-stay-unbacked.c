/* A huge calloc that is touched here and there, and many big blocks that are touched at one end,
 * must not become resident as a whole. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MIB = 1 << 20, STACKS = 128, STACK_BYTES = 8 * MIB, TABLE_BYTES = 1024 * MIB };

static size_t resident_bytes(const char *block, size_t bytes)
{
    static unsigned char states[TABLE_BYTES / 4096];
    size_t page = getpagesize(), resident = 0;
    if (mincore((void *)((uintptr_t)block / page * page), bytes, states))
        exit(2);
    for (size_t i = 0; i < bytes / page; i++)
        resident += (states[i] & 1) * page;
    return resident;
}

int main(void)
{
    char *volatile table = calloc(1, TABLE_BYTES);
    for (size_t at = 0; at < TABLE_BYTES; at += 16 * MIB)
        table[at] = 1;
    if (resident_bytes(table, TABLE_BYTES) > TABLE_BYTES / 6)
        return puts("a huge calloc is resident"), 1;
    free(table);

    static char *volatile stacks[STACKS];
    size_t resident = 0;
    for (int i = 0; i < STACKS; i++) {
        stacks[i] = malloc(STACK_BYTES);
        stacks[i][STACK_BYTES - 1] = 1;
    }
    for (int i = 0; i < STACKS; i++)
        resident += resident_bytes(stacks[i], STACK_BYTES);
    if (resident > (size_t)STACKS * STACK_BYTES / 8)
        return puts("barely used blocks are resident"), 1;
    return 0;
}
