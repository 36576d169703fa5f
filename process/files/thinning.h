/* Chooses which of an endless run of dumps to keep: the first, the newest, and a spread between
 * them that is densest near the present. Plain data, for one thread at a time. */
#pragma once

#include <stddef.h>

enum { THINNING_KEPT_DUMPS = 32 };

struct thinning {
    size_t count;
    unsigned numbers[THINNING_KEPT_DUMPS + 1];
};

/* Numbers rise. Returns the number of a dump to remove, or 0. */
unsigned thinning_add(struct thinning *thinning, unsigned number);
