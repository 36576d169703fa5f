/* Spends a second of CPU time on little but realloc. */
#include <stdlib.h>
#include <time.h>

int main(void)
{
    while (clock() < CLOCKS_PER_SEC) {
        void *block = NULL;
        for (size_t i = 0; i < 100000; i++)
            block = realloc(block, 100); /* NOLINT(bugprone-suspicious-realloc-usage) */
        free(block);
    }
    return 0;
}
