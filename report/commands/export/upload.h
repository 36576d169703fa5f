/* The profile inside a request: some sample types, every frame named, and all strings valid UTF-8.
 */
#pragma once

#include "report/model/profile.h"
#include "report/util/error.h"

struct upload_shape {
    const char *const *types; /* Up to a NULL. Those that the profile lacks are left out. */
    bool is_instant;          /* It gets the time of the interval's end, and no duration. */
    size_t most_samples, most_plain_bytes; /* Past these, the smallest stacks become [other]. */
};

/* Takes a named profile. Returns gzipped protobuf for the caller to free, or NULL. */
void *upload_encode(const struct profile *profile, struct upload_shape shape, size_t *size,
                    struct error *error);
