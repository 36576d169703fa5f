/* Each phase fills the heap with blocks near one size and frees all but a few, which outlive
 * several more phases. Memory stays low only if one size can reuse what another left. */
#include "workload.h"

enum { PHASES = 14, PHASE_BYTES = 64 * MIB, SURVIVOR_ONE_IN = 200, SURVIVOR_SLOTS = 20000 };

static const size_t favoured_bytes[] = {48, 700, 128, 5000, 32, 300, 20000, 80, 1500, 200, 9000};
enum { FAVOURED_COUNT = sizeof favoured_bytes / sizeof *favoured_bytes };

static uint64_t run_phase(uint64_t *random, size_t bytes, void **survivors)
{
    uint64_t checksum = 0;
    size_t count = PHASE_BYTES / bytes;
    void **blocks = slots_new(count);
    for (size_t i = 0; i < count; i++)
        blocks[i] = block_new(bytes + random_below(random, bytes / 4));
    for (size_t left = count / SURVIVOR_ONE_IN; left > 0; left--) {
        size_t chosen = random_below(random, count), slot = random_below(random, SURVIVOR_SLOTS);
        checksum += block_delete(survivors[slot]);
        survivors[slot] = blocks[chosen];
        blocks[chosen] = NULL;
    }
    return checksum + slots_delete(blocks, count);
}

int main(void)
{
    uint64_t random = 0, checksum = 0;
    void **survivors = slots_new(SURVIVOR_SLOTS);
    for (size_t phase = 0, count = scaled(PHASES); phase < count; phase++)
        checksum += run_phase(&random, favoured_bytes[phase % FAVOURED_COUNT], survivors);
    return finish(checksum + slots_delete(survivors, SURVIVOR_SLOTS));
}
