/* Checks itself after each step. It ends with no leaks. */
#include "api.h"

static uintptr_t hidden_owner;

HELPER void make_owner(void)
{
    void *volatile *owner = calloc(1, 64);
    owner[3] = calloc(1, 32);
    hidden_owner = ~(uintptr_t)owner;
}

HELPER void call_on_owner(int (*function)(const void *))
{
    REQUIRE(function((char *)~hidden_owner + 8) == 0);
}

HELPER void ignore_large_block_by_its_middle(void)
{
    char *block = calloc(1, 1 << 20);
    REQUIRE(hprof_ignore_object(block + (1 << 19)) == 0);
    REQUIRE(hprof_ignore_object(&block) == -1);
}

HELPER void lose_in_scope(void)
{
    hprof_ignore_begin();
    hprof_ignore_begin();
    lose(malloc(10));
    hprof_ignore_end();
    for (int i = 0; i < 100; i++)
        lose(malloc(20));
    hprof_ignore_end();
}

int main(void)
{
    REQUIRE(leaked_blocks() == 0);
    lose_in_scope();
    ignore_large_block_by_its_middle();
    REQUIRE(leaked_blocks() == 0);
    make_owner();
    REQUIRE(leaked_blocks() == 2);
    call_on_owner(hprof_ignore_object);
    REQUIRE(leaked_blocks() == 0);
    call_on_owner(hprof_unignore_object);
    REQUIRE(leaked_blocks() == 2);
    call_on_owner(hprof_ignore_object);
    return leaked_blocks() != 0;
}
