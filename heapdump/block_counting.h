/* Counts a sampled block at its allocation and at its end, with what that tells of waste.
 * These run as the heap observer's callbacks. */
#pragma once

#include "heapdump/tag.h"
#include "sampler/heap/byte_sampler.h"

struct counted_block {
    live_sample_id sample; /* NO_LIVE_SAMPLE if it is not counted as live */
    int64_t added_weight;
};

struct counted_block block_counting_begin(stack_id stack, size_t size, uint32_t rate);

/* As `placed` in observer.h. */
void block_counting_place(block_tag tag, const void *block, struct replaced_block replaced);

/* Gives the sample's record back. Returns the weight of the bytes that are no longer live. The
 * size is as for `released` in observer.h. */
int64_t block_counting_end(live_sample_id id, size_t successor_size);

/* As `freed_soon` in observer.h. */
bool block_counting_watch_free(size_t size, site_id site);

/* Begins a run, as stack_counters_open does. */
bool block_counting_open(void);

/* Of the present interval and those that the run's samples have had. The child of a fork starts the
 * schedule again, but what it inherits is as rough as it was. */
uint64_t block_counting_widest_interval_bytes(void);
