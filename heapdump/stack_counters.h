/* The heap profile's counters: for each stack and set of labels, what it allocated, what is live,
 * and what was live at the peak. A run lasts from stack_counters_open to stack_counters_close, and
 * has a generation that tells its blocks from those of earlier runs.
 *
 * The peak costs O(1) a sample. A new peak only advances a version number. A stack that is about to
 * change, and has not seen that version, first saves its live bytes: they are what it held at the
 * peak. A stack that has not changed since holds them still.
 *
 * Lock-free: safe from any thread, in signal handlers and across fork, unless a function says
 * otherwise. Samples that race with a new peak may count on either side of it. */
#pragma once

#include "heapdump/labelled_stacks.h"
#include "heapdump/waste.h"
#include "sampler/heap/byte_sampler.h"
#include "sampler/stack/table.h"

/* Further stacks are counted together, as STACK_OVERFLOW_ID. */
enum { STACK_COUNTERS_MAX_STACKS = 1 << 19, STACK_COUNTERS_CLOSED = 0 };
enum { STACK_COUNTERS_LAST_GENERATION = UINT16_MAX };

/* Starts a run from zero; the last one must be closed. False when out of memory. One thread at a
 * time, and not in signal handlers. */
bool stack_counters_open(void);
void stack_counters_close(void);

/* Returns the generation that counted the block, or STACK_COUNTERS_CLOSED. */
uint32_t stack_counters_add(stack_key key, struct sample_weight weight);
/* Ignores, with false, what another run counted. */
bool stack_counters_remove(stack_key key, struct sample_weight weight, uint32_t generation);

/* That of the run that is open, or STACK_COUNTERS_CLOSED. */
uint32_t stack_counters_generation(void);

/* These take a key that has been counted. Indexes are dense, so they can index arrays. */
struct waste_counters *stack_counters_waste(stack_key key);
struct waste_sizes *stack_counters_sizes(stack_key key);
uint32_t stack_counters_index(stack_key key);
uint32_t stack_counters_index_limit(void);

/* Gives a number of bytes that the live ones cannot exceed. While few samples are live, the peak is
 * held to it, and may then be less than the sum of the rows' peaks. */
typedef uint64_t stack_counters_live_limit(void);
void stack_counters_limit_peak(stack_counters_live_limit *limit);
uint64_t stack_counters_peak_bytes(void);

/* Weights, not bytes. The two sums wrap around, so only their differences mean anything. */
struct stack_counters_totals {
    uint64_t allocated, freed, live;
};

struct stack_counters_totals stack_counters_read_totals(void);

/* Since the run began or was last reset. */
uint64_t stack_counters_sample_count(void);

struct stack_counters_row {
    stack_id stack;
    cpu_labels_id labels;
    uint32_t index;
    struct waste waste;
    int64_t alloc_objects, alloc_bytes, inuse_objects, inuse_bytes, peak_bytes;
    struct sample_weight live; /* the in-use values before rounding */
    uint64_t widest_gap_bytes; /* of its samples in this run; see byte_sampler_gap_bytes */
};

typedef void stack_counters_visitor(const struct stack_counters_row *row, void *context);

/* Visits the stacks that have anything to show. */
void stack_counters_each(stack_counters_visitor *visit, void *context);
/* The same, and starts allocations and the peak afresh: each sample shows in exactly one such
 * walk. Live blocks stay. One thread at a time. */
void stack_counters_each_and_reset(stack_counters_visitor *visit, void *context);
/* Follows each reset. If that is undone, the next walk shows what it took as well. */
void stack_counters_end_reset(bool is_undone);

/* Many times faster than those, as it reads one word of each stack. */
void stack_counters_each_live(void (*visit)(uint32_t index, uint64_t bytes, void *context),
                              void *context);
struct stack_counters_row stack_counters_read_row(uint32_t index);

/* Resets, as above. */
void stack_counters_after_fork_in_child(void);

/* Rounds a weight up as often, over all stacks, as its fraction says, so that totals are unbiased.
 * One stack always rounds one way, so that its values do not flicker from dump to dump. */
int64_t stack_counters_round(uint64_t weight, stack_id stack);
