// leaks: 0 bytes in 0 blocks
// The only pointers lie in a small and a large file, both mapped with MAP_SHARED.
#include "case.h"

HELPER void hold_in_file(size_t bytes)
{
    int file = fileno(tmpfile());
    REQUIRE(ftruncate(file, (off_t)bytes) == 0);
    void *volatile *slots = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    REQUIRE(slots != MAP_FAILED);
    slots[bytes / sizeof *slots / 2] = malloc(100);
}

int main(void)
{
    hold_in_file(65536);
    hold_in_file((size_t)1 << 30);
    scrub();
    return 0;
}
