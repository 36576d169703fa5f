/* Names generated code from the perf map that a JIT writes.
 * No malloc and no lock, so safe in signal handlers; run it on a side stack. */
#pragma once

#include "profile/locations.h"

#include <stdbool.h>

/* The name of all generated code that has none. */
#define JIT_UNNAMED "[jit]"

/* Names every location that is in no module. Returns advice if most of them have to stay
 * JIT_UNNAMED, or else NULL. */
const char *perf_map_name_locations(struct locations *locations);
