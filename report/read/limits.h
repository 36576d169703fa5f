/* Input past these is refused. docs/report.md states them. */
#pragma once

#include "base/numbers.h"

#define READ_MAX_FILE_BYTES (512 * MIB)
/* Distinct samples of the size that the library writes do not count: a table of deep stacks that
 * share their outer frames inflates a hundredfold, and is no bomb. */
#define READ_MAX_INFLATED_BYTES (256 * MIB)
#define READ_ORDINARY_SAMPLE_BYTES (4 * KIB)
/* What references to names and to inlined frames add when they are written out. */
#define READ_MAX_EXPANDED_BYTES (2 * GIB)
enum {
    READ_MAX_DEPTH = 1 << 16,   /* Frames of one stack, inlined ones included. */
    READ_MAX_ENTRIES = 1 << 23, /* Samples, locations, functions, mappings or strings. */
    READ_MAX_TYPES = 64,
    READ_MAX_LABELS = 1024, /* On one sample. */
};
