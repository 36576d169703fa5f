/* Allocates once and prints a line: what every short command pays to start an allocator. */
#include "workload.h"

int main(void)
{
    return finish(block_delete(block_new(CACHE_LINE_BYTES)));
}
