// Spends nearly all its time in the allocator: in small or large blocks of malloc, or in new.
#include <cstdlib>
#include <cstring>
#include <ctime>

static void *volatile blocks[2000];

extern "C" __attribute__((noinline)) void churn(bool uses_new, size_t size)
{
    for (auto &block : blocks)
        block = uses_new ? operator new(size) : malloc(size);
    for (auto &block : blocks)
        uses_new ? operator delete(block) : free(block);
}

int main(int, char **argv)
{
    while (clock() < CLOCKS_PER_SEC / 2)
        for (int round = 0; round < 10; round++)
            churn(!strcmp(argv[1], "new"), atoi(argv[2]));
}
