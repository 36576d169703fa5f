/* Chooses which allocations to sample, and says what each sample stands for.
 *
 * Every requested byte is picked on its own, with probability 1/I for an interval of I bytes, and
 * a block is sampled if any of its bytes is picked. With q = 1 - 1/I:
 *
 *   P(the next n bytes are all passed over) = q^n
 *   P(a block of s bytes is sampled)        = 1 - q^s = p        (an empty block counts as 1 byte)
 *
 * The first line makes the distance to the next picked byte geometric, and so memoryless: what
 * happens to a block does not depend on the blocks before it, on its thread's age, or on any
 * rhythm in the program. A sample stands for 1/p blocks and s/p bytes, so each block adds exactly
 * 1 and s to the expected totals. That holds for any I chosen before the distance is drawn, which
 * lets the interval change during a run. The variance of an estimate of B bytes is below B * I.
 *
 * Ranking sites by count needs more samples of tiny blocks than their bytes earn. So the adaptive
 * schedule draws its points eight times as densely, and accepts the block at a point with just the
 * chance that makes p that of a block of min(8s, 64) bytes, or of s bytes from 64 up.
 *
 * Both q^n and its inverse come from a table of q^(2^k), and a small block's 1/p from a series, all
 * in integers: the program's rounding mode and floating-point flags are neither used nor touched,
 * and a block weighs exactly the same when it is freed as when it was sampled.
 *
 * Safe from any thread and in signal handlers, unless a function says otherwise. */
#pragma once

#include "base/numbers.h"
#include "malloc/observer.h"

/* A rate is a small number that stands for one interval for the life of the process. */
enum { SAMPLE_RATE_EXACT = 0, SAMPLE_RATE_LIMIT = 1 << 16 };

#define SAMPLE_INTERVAL_ADAPTIVE 0
#define SAMPLE_INTERVAL_MAX_BYTES (UINT64_C(1) << 40)

/* The adaptive schedule: so many exact samples, then an interval that doubles step by step. */
enum {
    ADAPTIVE_EXACT_SAMPLES = 4096,
    ADAPTIVE_SAMPLES_PER_STEP = 256,
    ADAPTIVE_FIRST_INTERVAL_BYTES = 1024,
    ADAPTIVE_STEPS = 10, /* the last is 512 KiB */
};

/* Weights are fixed-point numbers, so that rounding shifts one by at most 1 part in 8,192. */
enum { WEIGHT_FRACTION_BITS = 12, WEIGHT_ONE = 1 << WEIGHT_FRACTION_BITS };

struct sample_weight {
    uint64_t objects, bytes;
};

/* Sets the interval, or SAMPLE_INTERVAL_ADAPTIVE, for the points drawn from now on. The adaptive
 * schedule starts over. False if no rate is left for it. One thread at a time; not in handlers. */
bool byte_sampler_configure(uint64_t interval_bytes);

/* Gives an interval a rate without choosing it. The same rules apply. */
bool byte_sampler_add_rate(uint64_t interval_bytes, uint32_t *added);
bool byte_sampler_find_rate(uint64_t interval_bytes, uint32_t *found);

/* Gives the calling thread another random sequence; 0 asks for an unpredictable one. */
void byte_sampler_seed(uint64_t seed);

struct sample_point byte_sampler_next_point(void);

/* Whether the block in which a point fell is to be sampled. */
bool byte_sampler_accepts(size_t size, uint32_t rate);

/* Advances the adaptive schedule. */
void byte_sampler_count_sample(void);

struct sample_weight byte_sampler_weight(size_t size, uint32_t rate);

/* The bytes that a sample stands for beyond its own block: 0 if the block was sure to be sampled,
 * and nearly the interval for a small one. The sample adds its bytes times this to the variance. */
static inline uint64_t byte_sampler_gap_bytes(struct sample_weight weight)
{
    if (weight.objects <= WEIGHT_ONE)
        return 0;
    uint64_t size = size_max(weight.bytes / weight.objects, 1);
    return align_up(size * (weight.objects - WEIGHT_ONE), WEIGHT_ONE) / WEIGHT_ONE;
}

uint32_t byte_sampler_rate_now(void);
uint64_t byte_sampler_interval_bytes(uint32_t rate);
