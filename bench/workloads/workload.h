/* What the workloads share: seeded randomness, blocks that are written and read back, threads.
 * Each workload prints a checksum that does not depend on the allocator or on scheduling. */
#pragma once

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    KIB = 1024,
    MIB = 1024 * KIB,
    CACHE_LINE_BYTES = 64,
    SMALLEST_PAGE_BYTES = 4 * KIB,
    MIN_BLOCK_BYTES = 8,
    MAX_WORKERS = 64,
    NS_PER_S = 1000000000,
};

static inline void require(int condition, const char *what)
{
    if (!condition) {
        fprintf(stderr, "workload failed: %s\n", what);
        exit(EXIT_FAILURE);
    }
}

static inline size_t argument(int argc, char **argv, int position)
{
    require(position < argc, "too few arguments; the top of its source lists them");
    return strtoull(argv[position], NULL, 0);
}

/* An amount of work, multiplied by BENCH_SCALE. */
static inline size_t scaled(size_t count)
{
    const char *scale = getenv("BENCH_SCALE");
    size_t result = scale ? (size_t)((double)count * strtod(scale, NULL)) : count;
    return result ? result : 1;
}

static inline double clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec * NS_PER_S + (double)now.tv_nsec;
}

static inline int finish(uint64_t checksum)
{
    printf("%" PRIu64 "\n", checksum);
    return EXIT_SUCCESS;
}

/* Knuth's MMIX generator, of which only the high half is good. Any seed will do. */
static inline uint32_t random_next(uint64_t *state)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(*state >> 32);
}

static inline size_t random_below(uint64_t *state, size_t limit)
{
    return (size_t)((uint64_t)random_next(state) * limit >> 32);
}

/* Every doubling between the bounds, which are powers of two, is equally likely: as in real
 * programs, small sizes are the common ones. */
static inline size_t random_size(uint64_t *state, size_t min_bytes, size_t max_bytes)
{
    size_t doublings = __builtin_ctzll(max_bytes) - __builtin_ctzll(min_bytes);
    size_t floor_bytes = min_bytes << random_below(state, doublings);
    return floor_bytes + random_below(state, floor_bytes);
}

/* Makes the compiler assume that the block is read, so that it keeps the allocation and stores. */
static inline void escape(const void *block)
{
    __asm__ volatile("" : : "r"(block) : "memory");
}

static inline void *allocated(void *block)
{
    require(block != NULL, "out of memory");
    escape(block);
    return block;
}

/* Writes a header, the last byte and every page between, so that the whole block is resident. */
static inline void *block_new(size_t bytes)
{
    char *block = (char *)allocated(malloc(bytes));
    for (size_t offset = SMALLEST_PAGE_BYTES; offset < bytes; offset += SMALLEST_PAGE_BYTES)
        block[offset] = 1;
    block[bytes - 1] = 1;
    *(uint64_t *)block = bytes;
    escape(block);
    return block;
}

/* Returns the size that block_new wrote, or 0 for NULL. */
static inline uint64_t block_delete(void *block)
{
    if (!block)
        return 0;
    uint64_t bytes = *(uint64_t *)block;
    free(block);
    return bytes;
}

static inline void **slots_new(size_t count)
{
    return (void **)allocated(calloc(count, sizeof(void *)));
}

static inline uint64_t slots_delete(void **slots, size_t count)
{
    uint64_t checksum = 0;
    for (size_t slot = 0; slot < count; slot++)
        checksum += block_delete(slots[slot]);
    free(slots);
    return checksum;
}

typedef uint64_t worker_function(size_t index);

struct worker {
    pthread_t thread;
    worker_function *function;
    size_t index;
    uint64_t checksum;
};

static inline void *worker_main(void *context)
{
    struct worker *worker = (struct worker *)context;
    worker->checksum = worker->function(worker->index);
    return NULL;
}

/* Sums the workers' checksums. A single worker runs on the caller's thread, because allocators
 * take shortcuts in a process that has only one. */
static inline uint64_t run_workers(size_t count, worker_function *function)
{
    if (count == 1)
        return function(0);
    require(count <= MAX_WORKERS, "too many threads");
    struct worker workers[MAX_WORKERS];
    for (size_t index = 0; index < count; index++) {
        struct worker *worker = &workers[index];
        worker->function = function;
        worker->index = index;
        require(pthread_create(&worker->thread, NULL, worker_main, worker) == 0, "pthread_create");
    }
    uint64_t checksum = 0;
    for (size_t index = 0; index < count; index++) {
        pthread_join(workers[index].thread, NULL);
        checksum += workers[index].checksum;
    }
    return checksum;
}
