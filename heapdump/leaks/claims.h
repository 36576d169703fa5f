/* Under `hprof run --leaks`, a block that several relatives of a fork have lost counts in the first
 * of them to say so. They agree through a file in the run's folder. No lock, so none waits. */
#pragma once

#include "base/own_array.h"

#include <stdint.h>

/* Claims the blocks with these identities (see inherited.h), and leaves in the array only those
 * that a relative had claimed before. A failure leaves fewer, so that no leak goes unreported. */
void leak_claims_make(struct own_array *identities);

/* For an array that leak_claims_make has left. */
bool leak_claims_include(const struct own_array *identities, uint64_t identity);
