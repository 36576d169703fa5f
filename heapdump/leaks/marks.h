/* The leak checker's bits in the tag of a sampled block: one for "ignored", and above it how many
 * forks of a threaded process lie between the first process and the block's. */
#pragma once

#include "heapdump/tag.h"

enum {
    MARK_IGNORED = 1,
    MARK_FORK_STEP = 2,
    MARK_LAST_FORK = (1 << TAG_MARK_BITS) - MARK_FORK_STEP,
};
