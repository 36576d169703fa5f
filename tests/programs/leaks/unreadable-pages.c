// leaks: 400 bytes in 1 blocks from leak_behind_protection
// Pages that would fault are skipped: a file mapping past the file's end, a guard region, PROT_NONE.
#include "case.h"

enum { MADV_GUARD = 102 };
static char *volatile guarded;

HELPER void map_past_end(size_t page)
{
    FILE *file = tmpfile();
    REQUIRE(file && ftruncate(fileno(file), (off_t)page) == 0);
    void *volatile *words =
        mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE, fileno(file), 0);
    REQUIRE(words != MAP_FAILED);
    words[0] = malloc(100);
    fclose(file);
}

HELPER void guard_inside_block(size_t page)
{
    guarded = aligned_alloc(page, 2 * page);
    *(void *volatile *)(guarded + page) = malloc(200);
    madvise(guarded, page, MADV_GUARD); /* older kernels refuse */
}

NOINLINE void leak_behind_protection(size_t page)
{
    void *volatile *words = map_pages(page, MAP_PRIVATE);
    words[0] = malloc(400);
    REQUIRE(mprotect((void *)words, page, PROT_NONE) == 0);
}

int main(void)
{
    size_t page = (size_t)getpagesize();
    map_past_end(page);
    guard_inside_block(page);
    leak_behind_protection(page);
    scrub();
    return 0;
}
