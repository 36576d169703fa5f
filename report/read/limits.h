/* Input past these is refused. docs/report.md states them. */
#pragma once

#include "base/numbers.h"

#define READ_MAX_FILE_BYTES (512 * MIB)
#define READ_MAX_INFLATED_BYTES (256 * MIB)
/* With each reference to a name or location spelt out. */
#define READ_MAX_EXPANDED_BYTES (2 * GIB)
enum {
    READ_MAX_DEPTH = 1 << 16,   /* Frames of one stack, inlined ones included. */
    READ_MAX_ENTRIES = 1 << 23, /* Samples, locations, functions, mappings or strings. */
    READ_MAX_TYPES = 64,
    READ_MAX_LABELS = 1024, /* On one sample. */
};
