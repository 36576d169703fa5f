/* Starts and ends thousands of threads while the main one sleeps. Its sleep must never be cut
 * short, and the threads must leave no timer, descriptor or mapping behind. */
#include "host.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

enum { ROUNDS = 100, BATCH = 20 };
static atomic_int is_done;

static void *brief(void *argument)
{
    for (volatile int i = 0; i < 20000; i++) {
    }
    return strdup(argument);
}

static void *spawner(void *unused)
{
    for (int round = 0; round < ROUNDS; round++) {
        pthread_t threads[BATCH];
        for (int i = 0; i < BATCH; i++)
            CHECK(pthread_create(&threads[i], NULL, brief, "result") == 0);
        for (int i = 0; i < BATCH; i++) {
            void *result;
            CHECK(pthread_join(threads[i], &result) == 0 && strcmp(result, "result") == 0);
            free(result);
        }
    }
    is_done = 1;
    return unused;
}

static int lines_of(const char *path)
{
    int lines = 0;
    FILE *file = fopen(path, "r");
    for (int c; file && (c = getc(file)) != EOF;)
        lines += c == '\n';
    if (file)
        fclose(file);
    return lines;
}

int main(void)
{
    pthread_t thread;
    int lowest_free = dup(0);
    close(lowest_free);
    CHECK(pthread_create(&thread, NULL, spawner, NULL) == 0);
    while (!is_done)
        CHECK(usleep(20000) == 0);
    pthread_join(thread, NULL);
    CHECK(dup(0) == lowest_free);
    /* A timer takes four lines. The last few threads may not have been tidied away yet. */
    CHECK(lines_of("/proc/self/timers") < 4 * 3 * BATCH);
    CHECK(lines_of("/proc/self/maps") < 500);
    return 0;
}
