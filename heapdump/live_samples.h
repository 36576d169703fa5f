/* One record for each counted block that is still live. The block's tag holds the record's number.
 * Lock-free: safe from any thread, in signal handlers and across fork. */
#pragma once

#include "heapdump/labelled_stacks.h"

#include <stdatomic.h>

typedef uint32_t live_sample_id;
enum { NO_LIVE_SAMPLE };

/* A walk reads these while their block is freed and another takes its place. */
struct live_sample {
    _Atomic int64_t born_ns; /* on CLOCK_MONOTONIC */
    _Atomic uint64_t size;
    atomic_uintptr_t large_block; /* its address, if it is large enough to ask the kernel about */
    _Atomic stack_key key;
    _Atomic uint16_t rate;
    _Atomic uint16_t generation; /* the run that counted it; 0 in a free record */
    uint32_t epoch;              /* see tag.h */
};

/* The caller fills it in, `generation` last. NO_LIVE_SAMPLE when out of memory. */
live_sample_id live_samples_take(void);
/* Its key stays until the record is taken again. */
void live_samples_give(live_sample_id id);

struct live_sample *live_samples_get(live_sample_id id);

/* Ids from 1 to below this can be read. */
live_sample_id live_samples_limit(void);
