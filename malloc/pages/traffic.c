#include "malloc/pages/traffic.h"

#include "malloc/guard.h"

struct malloc_traffic traffic;

void traffic_count(struct malloc_flow *flow, size_t bytes)
{
    flow->count += bytes != 0;
    flow->bytes += bytes;
}

READS_UNLOCKED struct malloc_traffic malloc_read_traffic(void)
{
    return traffic;
}
