#include "sampler/heap/byte_sampler.h"

#include "base/hash.h"
#include "base/numbers.h"
#include "base/os/os.h"
#include "base/own_table.h"

#include <stdatomic.h>

/* A probability, in units of 2^-64. */
typedef uint64_t fraction;
typedef unsigned __int128 wide;

enum {
    FRACTION_BITS = 64,
    /* q^n is below 2^-64 once n is 45 intervals. */
    MAX_POWERS = 47,
    /* The last 10 powers reach from about a sixteenth of the interval up to that. */
    COARSE_BITS = 10,
    SMALL_BLOCKS_PER_INTERVAL = 64,
    FIRST_ADAPTIVE_RATE = SAMPLE_RATE_EXACT + 1,
    FIRST_FIXED_RATE = FIRST_ADAPTIVE_RATE + ADAPTIVE_STEPS,
    ADAPTIVE_SAMPLES = ADAPTIVE_EXACT_SAMPLES + (ADAPTIVE_STEPS - 1) * ADAPTIVE_SAMPLES_PER_STEP,
    FIRST_LATER_RATE = FIRST_FIXED_RATE + 2,
    /* See the header: a small block counts as this many times its size, up to so many bytes. */
    SMALL_BOOST = 8,
    SMALL_BOOSTED_BYTES = 64,
    FOLLOW_SCHEDULE = SAMPLE_RATE_LIMIT,
};

struct rate {
    uint64_t interval_bytes; /* 0 until the rate is used */
    unsigned power_count;    /* higher powers are 0 */
    fraction powers[MAX_POWERS];
};

/* Only a program that keeps changing the interval needs the second table. */
static struct rate first_rates[FIRST_LATER_RATE];
static struct own_table later_rates;
/* What the points of each adaptive step are drawn at. */
static struct rate dense_rates[ADAPTIVE_STEPS];
static atomic_uint rates_used = FIRST_FIXED_RATE;

static atomic_uint chosen_rate;
static atomic_uint scheduled_samples;
static _Thread_local uint64_t random_state;

static struct rate *rate_at(uint32_t rate)
{
    return LIKELY(rate < FIRST_LATER_RATE) ? &first_rates[rate]
                                           : own_table_at(&later_rates, rate, sizeof(struct rate));
}

static bool is_adaptive(uint32_t rate)
{
    return rate - FIRST_ADAPTIVE_RATE < ADAPTIVE_STEPS;
}

static uint64_t counted_bytes(size_t size, uint32_t rate)
{
    size = size_max(size, 1);
    return is_adaptive(rate) && size < SMALL_BOOSTED_BYTES
               ? size_min(size * SMALL_BOOST, SMALL_BOOSTED_BYTES)
               : size;
}

static fraction multiply(fraction a, fraction b)
{
    return (fraction)((wide)a * b >> FRACTION_BITS);
}

static void prepare_rate(struct rate *rate, uint64_t interval_bytes)
{
    if (rate->interval_bytes)
        return;
    rate->interval_bytes = interval_bytes;
    for (fraction power = UINT64_MAX - UINT64_MAX / interval_bytes;
         power && rate->power_count < MAX_POWERS; power = multiply(power, power))
        rate->powers[rate->power_count++] = power;
}

bool byte_sampler_find_rate(uint64_t interval_bytes, uint32_t *found)
{
    for (uint32_t rate = FIRST_FIXED_RATE; rate < rates_used; rate++) {
        if (rate_at(rate)->interval_bytes == size_min(interval_bytes, SAMPLE_INTERVAL_MAX_BYTES)) {
            *found = rate;
            return true;
        }
    }
    *found = SAMPLE_RATE_EXACT;
    return interval_bytes == 1;
}

bool byte_sampler_add_rate(uint64_t interval_bytes, uint32_t *added)
{
    if (byte_sampler_find_rate(interval_bytes, added))
        return true;
    uint32_t rate = rates_used;
    if (rate == SAMPLE_RATE_LIMIT ||
        (rate >= FIRST_LATER_RATE && !own_table_reach(&later_rates, rate, sizeof(struct rate))))
        return false;
    prepare_rate(rate_at(rate), size_min(interval_bytes, SAMPLE_INTERVAL_MAX_BYTES));
    rates_used = rate + 1;
    *added = rate;
    return true;
}

bool byte_sampler_configure(uint64_t interval_bytes)
{
    uint32_t rate = SAMPLE_RATE_EXACT;
    if (interval_bytes == SAMPLE_INTERVAL_ADAPTIVE) {
        for (unsigned step = 0; step < ADAPTIVE_STEPS; step++) {
            prepare_rate(&dense_rates[step], (ADAPTIVE_FIRST_INTERVAL_BYTES << step) / SMALL_BOOST);
            prepare_rate(rate_at(FIRST_ADAPTIVE_RATE + step),
                         ADAPTIVE_FIRST_INTERVAL_BYTES << step);
        }
        atomic_store_explicit(&scheduled_samples, 0, memory_order_relaxed);
        rate = FOLLOW_SCHEDULE;
    } else if (!byte_sampler_add_rate(interval_bytes, &rate)) {
        return false;
    }
    /* Pairs with byte_sampler_rate_now, and publishes the rate's table. */
    atomic_store_explicit(&chosen_rate, rate, memory_order_release);
    return true;
}

uint32_t byte_sampler_rate_now(void)
{
    /* Pairs with byte_sampler_configure. */
    uint32_t rate = atomic_load_explicit(&chosen_rate, memory_order_acquire);
    if (rate != FOLLOW_SCHEDULE)
        return rate;
    size_t samples = atomic_load_explicit(&scheduled_samples, memory_order_relaxed);
    if (samples < ADAPTIVE_EXACT_SAMPLES)
        return SAMPLE_RATE_EXACT;
    samples = size_min(samples, ADAPTIVE_SAMPLES) - ADAPTIVE_EXACT_SAMPLES;
    return FIRST_ADAPTIVE_RATE + samples / ADAPTIVE_SAMPLES_PER_STEP;
}

void byte_sampler_count_sample(void)
{
    if (atomic_load_explicit(&scheduled_samples, memory_order_relaxed) < ADAPTIVE_SAMPLES)
        atomic_fetch_add_explicit(&scheduled_samples, 1, memory_order_relaxed);
}

uint64_t byte_sampler_interval_bytes(uint32_t rate)
{
    return rate == SAMPLE_RATE_EXACT ? 1 : rate_at(rate)->interval_bytes;
}

/* SplitMix64 (Steele, Lea and Flood, 2014). */
static uint64_t split_mix(uint64_t *state)
{
    return hash_mix(*state += HASH_GOLDEN_STEP);
}

void byte_sampler_seed(uint64_t seed)
{
    random_state = seed;
}

static fraction random_fraction(void)
{
    if (!random_state) {
        /* The address tells apart threads that run together, the time those that reuse a stack. */
        uint64_t place = (uintptr_t)&random_state;
        random_state = split_mix(&place) ^ (uint64_t)os_clock_ns(CLOCK_MONOTONIC);
    }
    return split_mix(&random_state);
}

/* q^bytes */
static fraction chance_to_pass_over(const struct rate *rate, uint64_t bytes)
{
    if (bytes >> rate->power_count)
        return 0;
    fraction passed = UINT64_MAX;
    for (; bytes; bytes &= bytes - 1)
        passed = multiply(passed, rate->powers[__builtin_ctzll(bytes)]);
    return passed;
}

/* The distance's bits from `fine_bits` up: the largest n for which q^n exceeds a uniform number,
 * found bit by bit. */
static uint64_t draw_coarse(const struct rate *rate, unsigned fine_bits)
{
    fraction uniform = random_fraction(), passed = UINT64_MAX;
    uint64_t distance = 0;
    for (unsigned bit = rate->power_count; bit-- > fine_bits;) {
        fraction further = multiply(passed, rate->powers[bit]);
        /* A mask, because a branch here would be a coin toss. */
        uint64_t take = -(uint64_t)(further > uniform);
        passed ^= (passed ^ further) & take;
        distance = distance << 1 | (take & 1);
    }
    return distance << fine_bits;
}

/* The bits below, which are independent of those and nearly uniform. A uniform n is kept with the
 * chance q^n, and that is seldom worth working out: it exceeds the next power. */
static uint64_t draw_fine(const struct rate *rate, unsigned fine_bits)
{
    for (;;) {
        uint64_t distance = random_fraction() & ((UINT64_C(1) << fine_bits) - 1);
        fraction uniform = random_fraction();
        if (uniform < rate->powers[fine_bits] || uniform < chance_to_pass_over(rate, distance))
            return distance;
    }
}

static uint64_t draw_distance(const struct rate *rate)
{
    if (rate->power_count <= COARSE_BITS)
        return rate->power_count ? draw_coarse(rate, 0) : 0;
    unsigned fine_bits = rate->power_count - COARSE_BITS;
    return draw_coarse(rate, fine_bits) | draw_fine(rate, fine_bits);
}

struct sample_point byte_sampler_next_point(void)
{
    uint32_t rate = byte_sampler_rate_now();
    const struct rate *drawn =
        is_adaptive(rate) ? &dense_rates[rate - FIRST_ADAPTIVE_RATE] : rate_at(rate);
    return (struct sample_point){.distance_bytes = draw_distance(drawn), .rate = rate};
}

bool byte_sampler_accepts(size_t size, uint32_t rate)
{
    if (!is_adaptive(rate))
        return true;
    fraction passed = chance_to_pass_over(rate_at(rate), counted_bytes(size, rate));
    fraction offered =
        ~chance_to_pass_over(&dense_rates[rate - FIRST_ADAPTIVE_RATE], size_max(size, 1));
    return multiply(random_fraction(), offered) <= ~passed;
}

static uint64_t objects_per_sample(const struct rate *rate, uint64_t bytes)
{
    /* 1/p = (I - 1/2)/s + 1/2 + s/12I - ..., and here the third term is below 1/49,000 of it. */
    if (bytes <= rate->interval_bytes / SMALL_BLOCKS_PER_INTERVAL)
        return (rate->interval_bytes * WEIGHT_ONE - WEIGHT_ONE / 2 + bytes / 2) / bytes +
               WEIGHT_ONE / 2;
    fraction passed = chance_to_pass_over(rate, bytes), sampled = UINT64_MAX - passed;
    return passed ? (uint64_t)((((wide)WEIGHT_ONE << FRACTION_BITS) + sampled / 2) / sampled)
                  : WEIGHT_ONE;
}

struct sample_weight byte_sampler_weight(size_t size, uint32_t rate)
{
    uint64_t objects = objects_per_sample(rate_at(rate), counted_bytes(size, rate));
    return (struct sample_weight){.objects = objects, .bytes = objects * size};
}
