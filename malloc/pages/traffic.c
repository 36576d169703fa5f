#include "malloc/pages/traffic.h"

struct malloc_traffic traffic;

void traffic_count(struct malloc_flow *flow, size_t bytes)
{
    flow->count += bytes != 0;
    flow->bytes += bytes;
}
