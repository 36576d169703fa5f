/* 32 buffers grow side by side, each by realloc to its exact new length, a few bytes at a time. */
#include "workload.h"

enum { BUFFERS = 32, STEPS = 30000000, MAX_STEP_BYTES = 64, FINAL_BYTES = 16 * KIB };

int main(void)
{
    static unsigned char *buffers[BUFFERS];
    static size_t lengths[BUFFERS];
    uint64_t random = 0, checksum = 0;
    for (size_t left = scaled(STEPS); left > 0; left--) {
        size_t slot = random_below(&random, BUFFERS);
        if (lengths[slot] >= FINAL_BYTES) {
            checksum += buffers[slot][lengths[slot] - 1];
            free(buffers[slot]);
            buffers[slot] = NULL;
            lengths[slot] = 0;
        }
        lengths[slot] += 1 + random_below(&random, MAX_STEP_BYTES);
        buffers[slot] = allocated(realloc(buffers[slot], lengths[slot]));
        buffers[slot][lengths[slot] - 1] = (unsigned char)left;
    }
    return finish(checksum);
}
