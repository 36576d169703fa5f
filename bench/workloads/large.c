/* Recycles a few blocks of 128 KiB to 32 MiB and writes to every page, as with frame buffers. */
#include "workload.h"

enum { BLOCKS = 16, REPLACEMENTS = 4000, MIN_BYTES = 128 * KIB, MAX_BYTES = 32 * MIB };

int main(void)
{
    uint64_t random = 0, checksum = 0;
    void **slots = slots_new(BLOCKS);
    for (size_t left = scaled(REPLACEMENTS); left > 0; left--) {
        size_t slot = random_below(&random, BLOCKS);
        checksum += block_delete(slots[slot]);
        slots[slot] = block_new(random_size(&random, MIN_BYTES, MAX_BYTES));
    }
    return finish(checksum + slots_delete(slots, BLOCKS));
}
