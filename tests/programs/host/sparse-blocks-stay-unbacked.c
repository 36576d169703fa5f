/* A huge block that is touched here and there, and many big blocks that are touched at one end,
 * must not become resident as a whole. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    MIB = 1 << 20,
    STACKS = 128,
    STACK_BYTES = 8 * MIB,
    TABLE_BYTES = 1024 * MIB,
    STRIDE_BYTES = 16 * MIB
};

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

static size_t resident_when_mapped(void)
{
    char *table =
        mmap(NULL, TABLE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (size_t at = 0; at < TABLE_BYTES; at += STRIDE_BYTES)
        table[at] = 1;
    size_t resident = resident_bytes(table, TABLE_BYTES);
    munmap(table, TABLE_BYTES);
    return resident;
}

int main(void)
{
    for (int zeroed = 0; zeroed < 2; zeroed++) {
        char *volatile table = zeroed ? calloc(1, TABLE_BYTES) : malloc(TABLE_BYTES);
        for (size_t at = 0; at < TABLE_BYTES; at += STRIDE_BYTES)
            table[at] = 1;
        /* Where the system gives every mapping huge pages, glibc's blocks have them too. */
        if (resident_bytes(table, TABLE_BYTES) > resident_when_mapped() + TABLE_BYTES / 32)
            return puts("a huge, sparse block is resident"), 1;
        free(table);
    }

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
