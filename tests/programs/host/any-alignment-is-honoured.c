/* Asks for alignments from 8 bytes to 256 MiB, and for ones that the calls must refuse or round. */
#include <errno.h>
#include <malloc.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void check(char *volatile block, size_t alignment, size_t size)
{
    if (!block || (uintptr_t)block % alignment || malloc_usable_size(block) < size) {
        printf("no block of %zu bytes at alignment %zu\n", size, alignment);
        exit(1);
    }
    if (size)
        block[0] = block[size - 1] = 1;
    free(block);
}

int main(void)
{
    void *block = NULL;
    for (size_t alignment = 8; alignment <= 256 << 20; alignment *= 2) {
        for (size_t size = 0; size < 1 << 20; size = size * 3 + 1) {
            check(memalign(alignment, size), alignment, size);
            check(aligned_alloc(alignment, size), alignment, size);
            check(posix_memalign(&block, alignment, size) ? NULL : block, alignment, size);
        }
    }
    volatile size_t odd = 48;
    size_t page = getpagesize();
    check(memalign(odd, 10), 64, 10);
    check(valloc(1), page, 1);
    check(pvalloc(page + 1), page, 2 * page);
    for (size_t alignment = 0; alignment < 32; alignment += 3)
        if (posix_memalign(&block, alignment, 1) != EINVAL)
            return printf("posix_memalign took alignment %zu\n", alignment), 1;
    return 0;
}
