/* Counts what the page heap has asked of the kernel, and given back. Under the page heap's lock. */
#pragma once

#include "base/compiler.h"
#include "malloc/statistics.h"

extern HIDDEN struct malloc_traffic traffic;

/* A move of no bytes is not counted. */
void traffic_count(struct malloc_flow *flow, size_t bytes);
