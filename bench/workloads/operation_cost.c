/* operation_cost BLOCKS: prints, as JSON, the nanoseconds that it takes to allocate, replace and
 * free a block in a heap of that many. Replacements come in runs of neighbours from all over the
 * heap, so that they reach every page and yet miss the cache about equally at any heap size. */
#include "workload.h"

#include <time.h>

enum { REPLACEMENTS = 5000000, RUN_BLOCKS = 1000, MAX_BYTES = 128, NS_PER_S = 1000000000 };

static double cpu_time_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (double)now.tv_sec * NS_PER_S + (double)now.tv_nsec;
}

static void replace_run(void **slots)
{
    for (size_t slot = 0; slot < RUN_BLOCKS; slot++)
        slots[slot] = block_new(block_delete(slots[slot]));
}

int main(int argc, char **argv)
{
    size_t count = scaled(argument(argc, argv, 1)) + RUN_BLOCKS;
    size_t runs = scaled(REPLACEMENTS / RUN_BLOCKS);
    uint64_t random = 0;
    void **slots = slots_new(count);

    double started = cpu_time_ns();
    for (size_t slot = 0; slot < count; slot++)
        slots[slot] = block_new(random_size(&random, MIN_BLOCK_BYTES, MAX_BYTES));
    double filled = cpu_time_ns();
    for (size_t run = 0; run < runs; run++)
        replace_run(slots + random_below(&random, count - RUN_BLOCKS));
    double replaced = cpu_time_ns();
    slots_delete(slots, count);
    double freed = cpu_time_ns();

    printf("{\"allocate_ns\": %f, \"replace_ns\": %f, \"free_ns\": %f}\n",
           (filled - started) / (double)count, (replaced - filled) / (double)(runs * RUN_BLOCKS),
           (freed - replaced) / (double)count);
    return EXIT_SUCCESS;
}
