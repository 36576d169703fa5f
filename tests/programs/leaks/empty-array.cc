// leaks: 8 bytes in 1 blocks from leak_empty_array
// new T[0] gives the end of a block that holds only the count; that pointer keeps the block.
#include "case.h"

struct Plain {
    ~Plain()
    {
        sink = nullptr;
    }
};
struct alignas(16) Wide : Plain {
};
struct alignas(64) Wider : Plain {
};

static volatile size_t none;
static void *volatile kept[6];

NOINLINE void leak_empty_array()
{
    lose(new Plain[none]);
}

HELPER void keep_empty_arrays()
{
    for (int i = 0; i < 6; i += 3) {
        kept[i] = new Plain[none];
        kept[i + 1] = new Wide[none];
        kept[i + 2] = new Wider[none];
    }
}

int main()
{
    keep_empty_arrays();
    leak_empty_array();
    scrub();
    return 0;
}
