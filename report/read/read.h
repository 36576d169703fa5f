/* Reads a profile of any supported format. On failure these return NULL, set the error and keep
 * nothing. They print nothing and open no other file. */
#pragma once

#include "report/model/profile.h"
#include "report/util/error.h"

struct profile *profile_read_bytes(const void *bytes, size_t size, struct error *error);
/* The message names the file. */
struct profile *profile_read_file(const char *path, struct error *error);
