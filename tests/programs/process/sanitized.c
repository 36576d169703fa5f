/* A program without races, for ThreadSanitizer: threads that compute, allocate and wait. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *work(void *unused)
{
    for (int round = 0; round < 200; round++) {
        char *volatile block = malloc(1000 + 1000 * round);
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
