// leaks: 0 bytes in 0 blocks
// Each link of this list has a counter in its top 16 bits.
#include "case.h"

static volatile uint64_t head;

HELPER void fill(void)
{
    for (uint64_t counter = 1; counter <= UINT16_MAX; counter += 997) {
        volatile uint64_t *node = malloc(64);
        *node = head;
        head = (uintptr_t)node | counter << 48;
    }
}

int main(void)
{
    fill();
    scrub();
    return 0;
}
