// leaks: 0 bytes in 0 blocks
// The only pointers lie in files that are mapped with MAP_SHARED: small, large and sealed.
#include "case.h"

HELPER void hold_in_file(size_t bytes, int rights)
{
    int file = fileno(tmpfile());
    REQUIRE(ftruncate(file, (off_t)bytes) == 0);
    void *volatile *slots = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    REQUIRE(slots != MAP_FAILED);
    slots[bytes / sizeof *slots / 2] = malloc(100);
    REQUIRE(mprotect((void *)slots, bytes, rights) == 0);
}

int main(void)
{
    hold_in_file(65536, PROT_READ | PROT_WRITE);
    hold_in_file(65536, PROT_READ);
    hold_in_file((size_t)1 << 30, PROT_READ | PROT_WRITE);
    scrub();
    return 0;
}
