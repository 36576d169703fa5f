/* free keeps errno, whatever it has to ask of the kernel; so does an allocation that succeeds. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { BLOCKS = 64, MARK = 12345 };
static void *volatile blocks[BLOCKS];

int main(void)
{
    for (size_t size = 8; size < 200 << 20; size *= 3) {
        size_t count = size < 4 << 20 ? BLOCKS : 2;
        for (size_t i = 0; i < count; i++)
            blocks[i] = malloc(size);
        mlock(blocks[1], 1); /* makes madvise fail */
        for (size_t i = 0; i < count; i++) {
            *(volatile int *)&errno = MARK;
            free(i % 2 ? blocks[i] : realloc(blocks[i], size + size / 2));
            if (*(volatile int *)&errno != MARK)
                return printf("errno changed at size %zu\n", size), 1;
        }
        munlockall();
    }
    return 0;
}
