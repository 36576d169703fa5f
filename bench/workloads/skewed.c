/* The most ordinary pattern: a random one of 2,048 blocks is read, freed and replaced. Sizes run
 * from 16 bytes to 2 KiB, with each doubling half as likely as the last. */
#include "workload.h"

enum { SLOTS = 2048, MIN_BYTES = 16, DOUBLINGS = 7, REPLACEMENTS = 40000000 };

static unsigned char *block_of_skewed_size(uint64_t *random)
{
    uint32_t bits = random_next(random);
    size_t floor_bytes = (size_t)MIN_BYTES << __builtin_ctz(bits | 1U << (DOUBLINGS - 1));
    size_t bytes = floor_bytes + (bits >> DOUBLINGS & (floor_bytes - 1));
    unsigned char *block = allocated(malloc(bytes));
    block[0] = block[bytes - 1] = (unsigned char)bytes;
    return block;
}

int main(void)
{
    static unsigned char *slots[SLOTS];
    uint64_t random = 0, checksum = 0;
    for (size_t slot = 0; slot < SLOTS; slot++)
        slots[slot] = block_of_skewed_size(&random);
    for (size_t left = scaled(REPLACEMENTS); left > 0; left--) {
        size_t slot = random_below(&random, SLOTS);
        checksum += slots[slot][0];
        free(slots[slot]);
        slots[slot] = block_of_skewed_size(&random);
    }
    return finish(checksum);
}
