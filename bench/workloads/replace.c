/* replace THREADS BLOCKS MAX_BYTES REPLACEMENTS: each thread keeps a working set, as a cache does,
 * and replaces a random block with one of a random size. */
#include "workload.h"

static size_t block_count, max_bytes, replacements;

static uint64_t replace_blocks(size_t index)
{
    uint64_t random = index, checksum = 0;
    void **slots = slots_new(block_count);
    for (size_t slot = 0; slot < block_count; slot++)
        slots[slot] = block_new(random_size(&random, MIN_BLOCK_BYTES, max_bytes));
    for (size_t left = replacements; left > 0; left--) {
        size_t slot = random_below(&random, block_count);
        checksum += block_delete(slots[slot]);
        slots[slot] = block_new(random_size(&random, MIN_BLOCK_BYTES, max_bytes));
    }
    return checksum + slots_delete(slots, block_count);
}

int main(int argc, char **argv)
{
    block_count = argument(argc, argv, 2);
    max_bytes = argument(argc, argv, 3);
    replacements = scaled(argument(argc, argv, 4));
    return finish(run_workers(argument(argc, argv, 1), replace_blocks));
}
