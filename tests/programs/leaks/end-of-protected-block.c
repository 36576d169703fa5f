// leaks: 0 bytes in 0 blocks
// Two pointers lead to a block that cannot be read. The words after them still count.
#include "case.h"

enum { PAGE = 65536 /* a multiple of every page size */, SECRET_BYTES = 4096 };

static volatile struct {
    char *start, *end, *next;
} vault;

HELPER void fill_and_protect(void)
{
    REQUIRE(posix_memalign((void **)&vault.start, PAGE, SECRET_BYTES) == 0);
    vault.end = vault.start + SECRET_BYTES;
    vault.next = malloc(100);
    REQUIRE(mprotect(vault.start, SECRET_BYTES, PROT_NONE) == 0);
}

int main(void)
{
    fill_and_protect();
    scrub();
    return 0;
}
