/* libunwind as a second opinion on unwinder_step. */
#pragma once

#include "sampler/stack/unwinder.h"

/* Returns NULL, or why it failed. */
const char *oracle_load(void);

enum unwinder_result oracle_step(struct unwinder_frame *frame);
