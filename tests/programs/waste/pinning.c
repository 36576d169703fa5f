/* Leaves one survivor in 64 blocks, dumps, and prints by how much RSS falls at a trim, and then at
 * freeing the survivors. It also has 16 MiB each of dense blocks, of a mapping and of a stack.
 * The mapping has a guard page and the stack has none, and a large block is only ever read. */
#include <fcntl.h>
#include <hprof.h>
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define FRAME __attribute__((noinline, noipa))
enum { BLOCKS = 1 << 18, SIZE = 120, SPARSE = 64, PART_BYTES = 16 << 20 };

static void *blocks[BLOCKS], *volatile kept[PART_BYTES / 1000];
static volatile char *volatile only_read;
static pthread_barrier_t barrier;

static long rss(void)
{
    char text[100] = "";
    int file = open("/proc/self/statm", O_RDONLY);
    if (read(file, text, sizeof text - 1) <= 0 || close(file))
        abort();
    return atol(strchr(text, ' ')) * getpagesize();
}

FRAME static void *survivor(void)
{
    return memset(malloc(SIZE), 1, SIZE);
}

FRAME static void *passing(void)
{
    return memset(malloc(SIZE), 1, SIZE);
}

static void *deep(void *unused)
{
    volatile char frame[PART_BYTES];
    for (size_t i = 0; i < sizeof frame; i += 1024)
        frame[i] = 1;
    pthread_barrier_wait(&barrier);
    pause();
    return unused;
}

FRAME static void *reserve(void)
{
    char *start = mmap(NULL, 1 << 30, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    start += getpagesize();
    mprotect(start, PART_BYTES, PROT_READ | PROT_WRITE);
    return memset(start, 1, PART_BYTES);
}

int main(void)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 2 * PART_BYTES);
    pthread_attr_setguardsize(&attributes, 0);
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_create(&thread, &attributes, deep, NULL);
    pthread_barrier_wait(&barrier);
    reserve();
    only_read = calloc(4, PART_BYTES);
    for (size_t i = 0; i < 4 * PART_BYTES; i += 1024)
        only_read[i];
    for (size_t i = 0; i < sizeof kept / sizeof *kept; i++)
        kept[i] = memset(malloc(1000), 1, 1000);
    for (int i = 0; i < BLOCKS; i++)
        blocks[i] = i % SPARSE ? passing() : survivor();
    for (int i = 0; i < BLOCKS; i++) {
        if (i % SPARSE)
            free(blocks[i]);
    }
    hprof_dump(HPROF_HEAP, "sparse");
    long before = rss();
    malloc_trim(0);
    long trimmed = rss();
    for (int i = 0; i < BLOCKS; i += SPARSE)
        free(blocks[i]);
    malloc_trim(0);
    printf("%ld %ld %ld\n", before, before - trimmed, trimmed - rss());
}
