/* Spends a second of CPU time on nothing but malloc and free. */
#include <stdlib.h>
#include <time.h>

int main(void)
{
    enum { BLOCKS = 100000 };
    static void *blocks[BLOCKS];
    while (clock() < CLOCKS_PER_SEC) {
        for (size_t i = 0; i < BLOCKS; i++)
            blocks[i] = malloc(200);
        for (size_t i = 0; i < BLOCKS; i++)
            free(blocks[i]);
    }
    return 0;
}
