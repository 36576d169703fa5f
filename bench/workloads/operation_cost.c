/* operation_cost BLOCKS: prints, as JSON, the nanoseconds that it takes to allocate, replace and
 * free a block in a heap of that many. Replacements come in runs of neighbours from all over the
 * heap, so that they reach every page and yet miss the cache about equally at any heap size. */
#include "workload.h"

enum { REPLACEMENTS = 5000000, RUN_BLOCKS = 1000, MAX_BYTES = 128 };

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

    double started = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    for (size_t slot = 0; slot < count; slot++)
        slots[slot] = block_new(random_size(&random, MIN_BLOCK_BYTES, MAX_BYTES));
    double filled = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    for (size_t run = 0; run < runs; run++)
        replace_run(slots + random_below(&random, count - RUN_BLOCKS));
    double replaced = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    slots_delete(slots, count);
    double freed = clock_ns(CLOCK_PROCESS_CPUTIME_ID);

    printf("{\"allocate_ns\": %f, \"replace_ns\": %f, \"free_ns\": %f}\n",
           (filled - started) / (double)count, (replaced - filled) / (double)(runs * RUN_BLOCKS),
           (freed - replaced) / (double)count);
    return EXIT_SUCCESS;
}
