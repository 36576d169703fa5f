/* One site's buffers are barely used at first, and later filled. */
#include <stdlib.h>
#include <string.h>

enum { BLOCK_BYTES = 1 << 20, BLOCKS_OF_A_KIND = 1000 };

int main(void)
{
    for (volatile int i = 0; i < 2 * BLOCKS_OF_A_KIND; i++) {
        char *block = malloc(BLOCK_BYTES);
        memset(block, 1, i < BLOCKS_OF_A_KIND ? 1 : BLOCK_BYTES);
        __asm__ volatile("" : : "r"(block) : "memory");
        free(block);
    }
    return 0;
}
