// leaks: 900 bytes in 15 blocks from leak_through_reuse
// A long buffer inherits no pointers of the one freed before, also where they lie between untouched pages.
#include "case.h"

enum { SIZES = 3, PLACES = 5 };

static void *volatile reused[SIZES][PLACES];

NOINLINE void *leak_through_reuse(size_t size, int place)
{
    void *volatile *owner = malloc(size);
    owner[(size / sizeof(void *) - 1) * place / (PLACES - 1)] = malloc(60);
    free((void *)owner);
    return malloc(size);
}

int main(void)
{
    static const size_t sizes[SIZES] = {20000, 100000, 3000000};
    for (int size = 0; size < SIZES; size++) {
        for (int place = 0; place < PLACES; place++)
            reused[size][place] = leak_through_reuse(sizes[size], place);
    }
    scrub();
    return 0;
}
