/* Generations of short-lived threads. Each takes over the blocks of a thread that has ended,
 * replaces some, and leaves them to the next, as in a server with a thread per connection. */
#include "workload.h"

enum { GENERATIONS = 800, THREADS = 4, BLOCKS = 4000, REPLACEMENTS = 5000, MAX_BYTES = KIB };

static void **estates[THREADS];
static size_t generation;

static uint64_t live_briefly(size_t index)
{
    uint64_t random = generation * THREADS + index, checksum = 0;
    void **slots = estates[(index + generation) % THREADS];
    for (size_t left = REPLACEMENTS; left > 0; left--) {
        size_t slot = random_below(&random, BLOCKS);
        checksum += block_delete(slots[slot]);
        slots[slot] = block_new(random_size(&random, MIN_BLOCK_BYTES, MAX_BYTES));
    }
    return checksum;
}

int main(void)
{
    uint64_t checksum = 0;
    for (size_t i = 0; i < THREADS; i++)
        estates[i] = slots_new(BLOCKS);
    for (generation = scaled(GENERATIONS); generation > 0; generation--)
        checksum += run_workers(THREADS, live_briefly);
    for (size_t i = 0; i < THREADS; i++)
        checksum += slots_delete(estates[i], BLOCKS);
    return finish(checksum);
}
