/* One reader for each format. Each fills an empty profile, which the caller frees on failure. */
#pragma once

#include "report/model/profile.h"
#include "report/read/limits.h"
#include "report/util/error.h"

struct bytes {
    const uint8_t *start;
    size_t size;
};

static inline struct bytes bytes_after(struct bytes bytes, size_t skipped)
{
    return (struct bytes){bytes.start + skipped, bytes.size - skipped};
}

#define FAIL_TOO_DEEP(error) \
    FAIL(error, "a stack is deeper than the limit of %d frames", READ_MAX_DEPTH)
#define FAIL_TOO_MANY(error) FAIL(error, "has more than the limit of %d entries", READ_MAX_ENTRIES)

/* Follows a message while it is inflated. All zeros is the start; free `hashes` at the end. */
struct sample_meter {
    size_t scanned_bytes, ordinary_bytes;
    struct key_table hashes;
};

/* Takes what has arrived so far, and returns how much of it is distinct, ordinary samples. */
size_t protobuf_ordinary_sample_bytes(struct sample_meter *meter, struct bytes start);

bool protobuf_recognize(struct bytes input);
bool protobuf_read(struct profile *profile, struct bytes input, struct error *error);

bool legacy_cpu_recognize(struct bytes input);
bool legacy_cpu_read(struct profile *profile, struct bytes input, struct error *error);

bool legacy_heap_recognize(struct bytes input);
bool legacy_heap_read(struct profile *profile, struct bytes input, struct error *error);

bool symbolized_recognize(struct bytes input);
bool symbolized_read(struct profile *profile, struct bytes input, struct error *error);
