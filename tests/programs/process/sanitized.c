/* A program without races, for ThreadSanitizer: threads that compute, allocate and wait. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int __sanitizer_get_ownership(const void *block);

static void *work(void *unused)
{
    for (int round = 0; round < 200; round++) {
        char *volatile block = realloc(calloc(1, 1), 1000 + 1000 * round);
        /* The reuse of any other block could pass for a race. */
        if (!__sanitizer_get_ownership(block))
            abort();
        memset(block, round, 1000);
        for (volatile int i = 0; i < 20000; i++) {
        }
        free(block);
        usleep(100);
    }
    return unused;
}

int main(void)
{
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, work, NULL);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    puts("done");
    return 0;
}
