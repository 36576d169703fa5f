/* Loses 1 byte before main, and in main an owner of 100 bytes with a member of 10. Keeps 1000 bytes
 * in a global and 10000 on the stack. Exits with the status in its argument. */
#include "../leaks/case.h"

#include <csignal>

static void *volatile kept;

__attribute__((constructor)) NOINLINE void leak_before_main()
{
    lose(malloc(1));
}

NOINLINE void *make_member()
{
    void *volatile member = malloc(10);
    return member;
}

namespace shop
{
NOINLINE void leak_owner(void *member)
{
    auto *owner = static_cast<void *volatile *>(malloc(100)); // the owner's line
    *owner = member;
}
} // namespace shop

HELPER void allocate(void *volatile *local)
{
    shop::leak_owner(make_member());
    kept = malloc(1000);
    *local = malloc(10000);
}

int main(int argc, char **argv)
{
    signal(SIGCHLD, [](int) { _exit(99); });
    puts("buffered output");
    void *volatile local;
    scrub();
    allocate(&local);
    scrub();
    ((void (*volatile)(int))exit)(argc > 1 ? atoi(argv[1]) : 0);
    free(local);
}
