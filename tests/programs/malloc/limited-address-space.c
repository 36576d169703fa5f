/* Uses most of a limited address space, in ways that work on glibc.
 * Usage: limited-address-space grow|mixed|mmap */
#include "../host/host.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

static const size_t MIB = 1 << 20, LIMIT_MIB = 400;
static char *volatile block;

static void grow_one_block(void)
{
    for (size_t mib = 1; mib <= LIMIT_MIB - 50; mib++) {
        CHECK((block = realloc(block, mib * MIB)));
        CHECK(mib == 1 || block[0] == 1);
        block[0] = 1;
    }
}

int main(int argc, char **argv)
{
    CHECK(argc == 2 && !setrlimit(RLIMIT_AS, &(struct rlimit){LIMIT_MIB * MIB, RLIM_INFINITY}));
    if (!strcmp(argv[1], "grow")) {
        grow_one_block();
        return 0;
    }
    CHECK((block = malloc(100)) && (block = malloc(60 * MIB)) && (block = malloc(20 * MIB)));
    if (!strcmp(argv[1], "mixed"))
        CHECK((block = malloc(250 * MIB)));
    else
        CHECK(mmap(NULL, 250 * MIB, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
    return 0;
}
