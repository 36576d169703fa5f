/* Reads a profile of any supported format. On failure these return NULL, set the error and keep
 * nothing. They print nothing and open no other file. */
#pragma once

#include "base/numbers.h"
#include "report/model/profile.h"
#include "report/util/error.h"

/* The limits that docs/report.md states. */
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

struct profile *profile_read_bytes(const void *bytes, size_t size, struct error *error);
/* The message names the file. */
struct profile *profile_read_file(const char *path, struct error *error);
