/* Two threads each free a tiny block that the main thread allocated next to the other's, and then
 * allocate counters and write to them. It is slow if their counters share a cache line. */
#include "workload.h"

enum { THREADS = 2, COUNTERS = 1000000, WRITES = 500 };

static void *gifts[THREADS];

static uint64_t count_privately(size_t index)
{
    uint64_t checksum = block_delete(gifts[index]);
    for (size_t left = scaled(COUNTERS); left > 0; left--) {
        uint64_t *counter = block_new(sizeof *counter);
        for (size_t write = 0; write < WRITES; write++) {
            *counter += write;
            escape(counter);
        }
        checksum += block_delete(counter);
    }
    return checksum;
}

int main(void)
{
    for (size_t i = 0; i < THREADS; i++)
        gifts[i] = block_new(sizeof(uint64_t));
    return finish(run_workers(THREADS, count_privately));
}
