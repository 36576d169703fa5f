/* Key destructors allocate and free in every round, up to the last, in thousands of threads. The
 * blocks must be sound, and the heap must not grow with the number of threads. */
#include <limits.h>
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { THREADS = 2000, SIZE = 5000 };
static pthread_key_t key;

static void destroy(void *value)
{
    unsigned char *block = value;
    int round = block[0];
    if (block[SIZE - 1] != round)
        abort();
    block = realloc(block, 100000);
    free(block);
    if (round < PTHREAD_DESTRUCTOR_ITERATIONS)
        pthread_setspecific(key, memset(malloc(SIZE), round + 1, SIZE));
}

static void *body(void *unused)
{
    pthread_setspecific(key, memset(malloc(SIZE), 1, SIZE));
    return unused;
}

int main(void)
{
    pthread_key_create(&key, destroy);
    size_t before = mallinfo2().arena;
    for (int i = 0; i < THREADS; i++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, body, NULL) || pthread_join(thread, NULL))
            return puts("a thread failed"), 1;
    }
    if (mallinfo2().arena > before + THREADS * SIZE / 2)
        return puts("ended threads keep memory"), 1;
    return 0;
}
