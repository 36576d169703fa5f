/* Four threads fill 512 MB, free it and sleep for 3 s without ending.
 * Prints, as JSON, the resident size when full and after the sleep. */
#include "resident.h"

enum { THREADS = 4, TOTAL_BYTES = 512 * MIB, MIN_BYTES = 16, MAX_BYTES = 4 * KIB, IDLE_S = 3 };

struct link {
    struct link *next;
};

static pthread_barrier_t in_step;
static size_t full_bytes, idle_bytes;

static void measure_together(size_t *bytes)
{
    if (pthread_barrier_wait(&in_step) != 0)
        *bytes = resident_bytes();
    pthread_barrier_wait(&in_step);
}

static uint64_t fill_free_and_sleep(size_t index)
{
    uint64_t random = index;
    struct link *list = NULL;
    for (size_t filled = 0, share = scaled(TOTAL_BYTES / THREADS); filled < share;) {
        size_t bytes = random_size(&random, MIN_BYTES, MAX_BYTES);
        struct link *block = block_new(bytes);
        block->next = list;
        list = block;
        filled += bytes;
    }
    measure_together(&full_bytes);
    while (list) {
        struct link *next = list->next;
        free(list);
        list = next;
    }
    sleep(IDLE_S);
    measure_together(&idle_bytes);
    return 0;
}

int main(void)
{
    pthread_barrier_init(&in_step, NULL, THREADS);
    run_workers(THREADS, fill_free_and_sleep);
    printf("{\"full_bytes\": %zu, \"idle_bytes\": %zu}\n", full_bytes, idle_bytes);
    return EXIT_SUCCESS;
}
