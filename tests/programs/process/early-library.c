/* A library whose constructor runs before hprof's, and whose handlers are registered first. */
#include <pthread.h>
#include <stdlib.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static void *volatile table;

static void take(void)
{
    pthread_mutex_lock(&mutex);
}

static void give(void)
{
    pthread_mutex_unlock(&mutex);
}

void allocate_under_lock(void)
{
    take();
    void *volatile block = malloc(1 << 20);
    free(block);
    give();
}

__attribute__((noinline)) void allocate_last(int status, void *unused)
{
    (void)status, (void)unused;
    free(table);
    table = malloc(2 << 20);
}

__attribute__((noinline)) void allocate_first(void)
{
    table = malloc(3 << 20);
}

__attribute__((constructor)) static void set_up(void)
{
    on_exit(allocate_last, NULL);
    pthread_atfork(take, give, give);
    allocate_first();
}
