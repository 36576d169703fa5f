// leaks: 0 bytes in 0 blocks
// Blocks held from shared anonymous memory, the break, sealed data, and the end of a 16 GiB reservation.
#include "case.h"

enum { MAX_PAGE = 65536 };
static void *volatile sealed[MAX_PAGE / sizeof(void *)]
    __attribute__((aligned(MAX_PAGE))) = {(void *)1};

HELPER void fill(void)
{
    *(void *volatile *)map_pages(MAX_PAGE, MAP_SHARED) = malloc(100);
    void *volatile *on_break = sbrk(MAX_PAGE);
    on_break[1] = malloc(200);
    sealed[1] = malloc(400);
    REQUIRE(mprotect((void *)sealed, MAX_PAGE, PROT_READ) == 0);
    size_t vast = (size_t)16 << 30;
    void *volatile *reserved = map_pages(vast, MAP_PRIVATE | MAP_NORESERVE);
    reserved[vast / sizeof(void *) - 1] = malloc(800);
}

int main(void)
{
    fill();
    scrub();
    return 0;
}
