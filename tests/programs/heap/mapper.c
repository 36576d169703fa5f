/* Maps memory in every way. Sizes are in units of 64 KiB, a multiple of any page size. */
#define _GNU_SOURCE
#include "site.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#define UNIT (64 * KIB)
#define ANONYMOUS(hint, units, flags)                     \
    keep(mmap(hint, (units)*UNIT, PROT_READ | PROT_WRITE, \
              MAP_POPULATE | MAP_PRIVATE | MAP_ANONYMOUS | (flags), -1, 0))

SITE char *holed(void)
{
    return ANONYMOUS(NULL, 10, 0);
}

SITE char *overlay(char *at)
{
    return ANONYMOUS(at, 2, MAP_FIXED);
}

SITE char *moved(void)
{
    return ANONYMOUS(NULL, 3, 0);
}

SITE char *regrown(char *old)
{
    return keep(mremap(old, 3 * UNIT, 7 * UNIT, MREMAP_MAYMOVE));
}

SITE void *pushed_break(void)
{
    return keep(sbrk(5 * UNIT));
}

SITE void *from_malloc(void)
{
    return keep(malloc(20 * UNIT));
}

int main(void)
{
    char *region = holed();
    check(munmap(region + 2 * UNIT, 3 * UNIT) == 0);
    check(munmap(region + 1, UNIT) == -1 && errno == EINVAL);
    check(overlay(region + 4 * UNIT) == region + 4 * UNIT);
    memset(regrown(moved()), 1, 7 * UNIT);
    check(memset(pushed_break(), 1, 5 * UNIT) && sbrk(-(long)UNIT) != (void *)-1);
    check(mmap(NULL, UNIT, PROT_READ, MAP_PRIVATE, -1, 0) == MAP_FAILED && errno == EBADF);
    from_malloc();
    return 0;
}
