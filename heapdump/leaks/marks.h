/* The leak checker's bits in the tag of a sampled block: one for "ignored", and above it the epoch
 * in which the block was allocated. Forks begin new epochs: see inherited.c. */
#pragma once

#include "heapdump/tag.h"

enum {
    MARK_IGNORED = 1,
    MARK_EPOCH_STEP = 2,
    MARK_EPOCHS = (1 << TAG_MARK_BITS) / MARK_EPOCH_STEP,
};
