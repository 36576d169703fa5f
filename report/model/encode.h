/* Writes a profile as pprof's gzipped protobuf. */
#pragma once

#include "report/model/profile.h"
#include "report/util/error.h"

/* Returns `*size` bytes that the caller frees, or NULL. */
void *profile_encode(const struct profile *profile, size_t *size, struct error *error);
