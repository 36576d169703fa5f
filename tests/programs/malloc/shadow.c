/* Seeded random allocation on several threads that swap blocks, against a model of what each block
 * holds. Every block is filled with its own pattern, so an overlap shows as damage.
 * Usage: shadow SEED ROUNDS STEPS */
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { THREADS = 4, OWN_SLOTS = 3000, SHARED_SLOTS = 512, DENSE_BYTES = 2048, STRIDE_BYTES = 4093 };

struct block {
    unsigned char *start;
    size_t size;
    unsigned char salt;
};

struct worker {
    pthread_t thread;
    uint64_t random;
    struct block own[OWN_SLOTS];
};

static struct worker workers[THREADS];
static struct block shared[SHARED_SLOTS];
static pthread_mutex_t shared_locks[SHARED_SLOTS];
static long steps;

static void need(int holds, const char *what)
{
    if (!holds) {
        fprintf(stderr, "shadow: %s\n", what);
        abort();
    }
}

static uint64_t below(struct worker *worker, uint64_t bound)
{
    worker->random = worker->random * 6364136223846793005U + 1442695040888963407U;
    return (worker->random >> 24) % bound;
}

static size_t random_size(struct worker *worker)
{
    uint64_t kind = below(worker, 20000);
    int bits = kind < 15000 ? 8 : kind < 19000 ? 12 : kind < 19900 ? 17 : kind < 19999 ? 21 : 27;
    return below(worker, (uint64_t)1 << bits);
}

/* Every byte of a block's start, then one in each page, and ever fewer in a huge block. */
static size_t next_offset(size_t offset)
{
    return offset + (offset < DENSE_BYTES ? 1 : STRIDE_BYTES + offset / 64);
}

static unsigned char pattern(const struct block *block, size_t offset)
{
    return (unsigned char)(block->salt + offset * 7) | 1;
}

static void fill(struct worker *worker, struct block *block)
{
    block->salt = below(worker, 256);
    for (size_t at = 0; at < block->size; at = next_offset(at))
        block->start[at] = pattern(block, at);
    if (block->size)
        block->start[block->size - 1] = pattern(block, block->size - 1);
}

static void verify(const struct block *block, size_t bytes)
{
    for (size_t at = 0; at < bytes; at = next_offset(at))
        need(block->start[at] == pattern(block, at), "a block's contents changed");
    if (bytes && bytes == block->size)
        need(block->start[bytes - 1] == pattern(block, bytes - 1), "a block's last byte changed");
}

static void destroy(struct block *block)
{
    verify(block, block->size);
    free(block->start);
    *block = (struct block){0};
}

static void create(struct worker *worker, struct block *block)
{
    size_t size = random_size(worker), alignment = 16;
    uint64_t kind = below(worker, 10);
    if (kind == 0) {
        alignment <<= below(worker, 100) ? below(worker, 9) : below(worker, 19);
        block->start = memalign(alignment, size);
    } else {
        block->start = kind == 1 ? calloc(1, size) : malloc(size);
    }
    need(block->start != NULL, "out of memory");
    need((uintptr_t)block->start % alignment == 0, "a block is misaligned");
    for (size_t at = 0; kind == 1 && at < size; at = next_offset(at))
        need(!block->start[at], "calloc left old bytes");
    block->size = malloc_usable_size(block->start);
    need(block->size >= size, "a block is too small");
    fill(worker, block);
}

static void resize(struct worker *worker, struct block *block)
{
    size_t size =
        1 + (below(worker, 2) ? random_size(worker) : block->size / 16 * (12 + below(worker, 8)));
    block->start = realloc(block->start, size);
    need(block->start && (uintptr_t)block->start % 16 == 0, "realloc failed");
    verify(block, size < block->size ? size : block->size);
    block->size = size;
    fill(worker, block);
}

static void swap_with_others(struct worker *worker, struct block *block)
{
    size_t slot = below(worker, SHARED_SLOTS);
    pthread_mutex_lock(&shared_locks[slot]);
    struct block theirs = shared[slot];
    shared[slot] = *block;
    pthread_mutex_unlock(&shared_locks[slot]);
    *block = theirs;
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    for (long step = 0; step < steps; step++) {
        struct block *block = &worker->own[below(worker, OWN_SLOTS)];
        uint64_t action = below(worker, 10);
        if (!block->start)
            create(worker, block);
        else if (action < 2)
            resize(worker, block);
        else if (action < 5)
            swap_with_others(worker, block);
        else
            destroy(block);
        if (below(worker, 20000) == 0)
            for (size_t slot = 0; slot < OWN_SLOTS; slot++)
                destroy(&worker->own[slot]);
        if (below(worker, 30000) == 0)
            malloc_trim(0);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    need(argc == 4, "usage: shadow SEED ROUNDS STEPS");
    steps = atol(argv[3]);
    for (int i = 0; i < THREADS; i++)
        workers[i].random = atol(argv[1]) * THREADS + i;
    /* Each round's threads inherit the blocks of threads that have ended. */
    for (int round = atoi(argv[2]); round > 0; round--) {
        for (int i = 0; i < THREADS; i++)
            need(!pthread_create(&workers[i].thread, NULL, work, &workers[i]), "no thread");
        for (int i = 0; i < THREADS; i++)
            pthread_join(workers[i].thread, NULL);
    }
    for (int i = 0; i < THREADS; i++)
        for (size_t slot = 0; slot < OWN_SLOTS; slot++)
            destroy(&workers[i].own[slot]);
    for (size_t slot = 0; slot < SHARED_SLOTS; slot++)
        destroy(&shared[slot]);
    return 0;
}
