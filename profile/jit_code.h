/* Tells apart the pieces of generated code that have been at one address, since a JIT reuses its
 * memory. Safe in signal handlers, and takes little stack. */
#pragma once

#include <stdint.h>

/* What was there when an address first turned up. */
struct jit_code {
    uint32_t fingerprint;
    uint32_t map_bytes; /* the size of the perf map then */
};

struct jit_code jit_code_at(uintptr_t address);

/* A hash of the code just after the address, or 0 if that cannot be read. */
uint32_t jit_code_fingerprint(uintptr_t address);

enum { JIT_MAP_PATH_BYTES = sizeof "/tmp/perf-2147483647.map" };

/* Runtimes use the PID and the /tmp that the process itself sees, also in a container. */
void jit_code_map_path(char path[JIT_MAP_PATH_BYTES]);
