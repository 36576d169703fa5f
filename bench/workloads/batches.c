/* batches THREADS: allocates a batch of small blocks and frees it, as a request handler does.
 * Batches vary in length, and are freed oldest first or newest first. */
#include "workload.h"

enum { BATCHES = 45000, MIN_BATCH = 16, MAX_BATCH = 4096, MAX_BYTES = 256 };

static uint64_t run_batches(size_t index)
{
    void *blocks[MAX_BATCH];
    uint64_t random = index, checksum = 0;
    for (size_t batch = scaled(BATCHES); batch > 0; batch--) {
        size_t count = random_size(&random, MIN_BATCH, MAX_BATCH);
        for (size_t i = 0; i < count; i++)
            blocks[i] = block_new(random_size(&random, MIN_BLOCK_BYTES, MAX_BYTES));
        for (size_t i = 0; i < count; i++)
            checksum += block_delete(blocks[batch % 2 ? i : count - 1 - i]);
    }
    return checksum;
}

int main(int argc, char **argv)
{
    return finish(run_workers(argument(argc, argv, 1), run_batches));
}
