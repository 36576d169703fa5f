/* Two callers with equal frames reach malloc through the same wrappers, so with the same return
 * address and stack pointer. Only one of them leaks. An argument makes the frames vary in size. */
#include <alloca.h>
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define FRAME __attribute__((noinline, noipa))
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")

static void *volatile sink;
static size_t scratch_bytes;

FRAME static void *xmalloc(size_t size)
{
    void *block = malloc(size);
    if (!block || malloc_usable_size(block) < size)
        abort();
    return memset(block, 0xff, malloc_usable_size(block));
}

FRAME static void *make(size_t size)
{
#ifdef VARYING
    sink = alloca(scratch_bytes);
#endif
    void *block = xmalloc(size);
    NO_TAIL_CALL();
    return block;
}

FRAME static void innocent(void)
{
    sink = make(24);
    NO_TAIL_CALL();
}

FRAME static void guilty(void)
{
    sink = make(24);
    NO_TAIL_CALL();
}

FRAME static void lose_other_kinds(void)
{
    sink = calloc(3, 11);
    sink = realloc(sink = malloc(100), 101);
    sink = realloc(sink = malloc(10), 1000);
    sink = aligned_alloc(64, 192);
    sink = malloc(100000);
    sink = malloc(0);
    sink = NULL;
}

FRAME static void *work(void *unused)
{
    for (int round = 0; round < 7; round++) {
        for (int i = 0; i < 1000; i++) {
            scratch_bytes = 16 * (i % 5);
            innocent();
            free(sink);
        }
        guilty();
    }
    lose_other_kinds();
    return unused;
}

int main(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, work, NULL);
    return pthread_join(thread, NULL);
}
