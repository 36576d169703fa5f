/* Frees a huge block with a guard page still in it, which glibc would unmap, and uses the next. */
#include "../host/host.h"

#include <sys/mman.h>

int main(void)
{
    enum { BYTES = 70 << 20 };
    size_t page_bytes = getpagesize();
    for (int round = 0; round < 4; round++) {
        char *volatile block = valloc(BYTES);
        CHECK(block);
        *(volatile char *)&block[page_bytes] = 1;
        CHECK(!mprotect(block + page_bytes, page_bytes, PROT_NONE));
        free(block);
    }
    return 0;
}
