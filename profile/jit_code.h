/* Tells apart the pieces of generated code that have been at one address, since a JIT reuses its
 * memory. Safe in signal handlers, and takes little stack. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* What was there when an address first turned up. */
struct jit_code {
    uint32_t fingerprint;
    uint32_t map_bytes; /* the size of the perf map then */
};

struct jit_code jit_code_at(uintptr_t address);

/* False once the code has changed, or the perf map has a newer line for it or for code close by. */
bool jit_code_is_still_at(struct jit_code code, uintptr_t address);

/* A hash of the code just after the address, or 0 if that cannot be read. */
uint32_t jit_code_fingerprint(uintptr_t address);
