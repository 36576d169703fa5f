#include "sampler/heap/byte_sampler.h"

#include "base/compiler.h"
#include "base/numbers.h"

#include <criterion/criterion.h>
#include <fenv.h>
#include <math.h>

#define SIGMAS 5.0

static double chance(size_t size, uint64_t interval)
{
    return -expm1((double)size_max(size, 1) * log1p(-1.0 / (double)interval));
}

Test(byte_sampler, a_weight_is_the_inverse_of_the_chance_for_every_size)
{
    const uint64_t intervals[] = {2, 3, 1000, 512 * KIB, SAMPLE_INTERVAL_MAX_BYTES};
    for (size_t index = 0; index < COUNT_OF(intervals); index++) {
        cr_assert(byte_sampler_configure(intervals[index]));
        for (size_t size = 0; size < 64 * SAMPLE_INTERVAL_MAX_BYTES; size += size / 3 + 1) {
            struct sample_weight weight = byte_sampler_weight(size, byte_sampler_rate_now());
            double share = (double)weight.objects / WEIGHT_ONE * chance(size, intervals[index]);
            cr_assert_float_eq(share, 1.0, 0.51 / WEIGHT_ONE, "size %zu", size);
            cr_assert_eq(weight.bytes, weight.objects * size);
        }
    }
}

Test(byte_sampler, distances_are_geometric)
{
    enum { DRAWS = 200000 };
    const uint64_t intervals[] = {2, 100, 512 * KIB};
    const double multiples[] = {0.01, 0.5, 1, 3, 7};
    byte_sampler_seed(1);
    for (size_t index = 0; index < COUNT_OF(intervals); index++) {
        cr_assert(byte_sampler_configure(intervals[index]));
        for (size_t multiple = 0; multiple < COUNT_OF(multiples); multiple++) {
            size_t size = (size_t)ceil(multiples[multiple] * (double)intervals[index]);
            double hits = 0, p = chance(size, intervals[index]);
            for (int draw = 0; draw < DRAWS; draw++)
                hits += byte_sampler_next_point().distance_bytes < size;
            cr_assert_float_eq(hits, DRAWS * p, SIGMAS * sqrt(DRAWS * p * (1 - p)));
        }
    }
}

/* Uniform low bits would put this share at a half, 15 deviations away. */
Test(byte_sampler, the_low_bits_of_a_distance_lean_towards_zero_too)
{
    enum { DRAWS = 1000000, INTERVAL = 1024, BIT = 32 };
    byte_sampler_seed(3);
    cr_assert(byte_sampler_configure(INTERVAL));
    double hits = 0, odds = 1 - chance(BIT, INTERVAL);
    for (int draw = 0; draw < DRAWS; draw++)
        hits += (byte_sampler_next_point().distance_bytes & BIT) != 0;
    cr_assert_float_eq(hits, DRAWS * odds / (1 + odds), SIGMAS * sqrt(DRAWS / 4.0));
}

Test(byte_sampler, the_adaptive_interval_is_exact_at_first_and_widens_to_512_kib)
{
    cr_assert(byte_sampler_configure(SAMPLE_INTERVAL_ADAPTIVE));
    for (int sample = 0; sample < ADAPTIVE_EXACT_SAMPLES; sample++) {
        struct sample_point point = byte_sampler_next_point();
        cr_assert(point.distance_bytes == 0 && point.rate == SAMPLE_RATE_EXACT);
        byte_sampler_count_sample();
    }
    cr_assert_eq(byte_sampler_interval_bytes(byte_sampler_rate_now()), KIB);
    for (int sample = 0; sample < 100000; sample++)
        byte_sampler_count_sample();
    cr_assert_eq(byte_sampler_interval_bytes(byte_sampler_rate_now()), 512 * KIB);
}

/* One run's error is a few percent, so only the mean of many can show a bias in the schedule. */
Test(byte_sampler, estimates_stay_unbiased_while_the_interval_widens)
{
    enum { RUNS = 100, BLOCKS = 100000 };
    static const size_t sizes[] = {3, 24, 700};
    byte_sampler_seed(2);
    double sum = 0, squares = 0;
    for (int run = 0; run < RUNS; run++) {
        size_t size = sizes[run % COUNT_OF(sizes)];
        byte_sampler_configure(SAMPLE_INTERVAL_ADAPTIVE);
        double objects = 0;
        struct sample_point point = byte_sampler_next_point();
        for (uint64_t block = 0; (block += point.distance_bytes / size) < BLOCKS; block++) {
            if (byte_sampler_accepts(size, point.rate)) {
                objects += (double)byte_sampler_weight(size, point.rate).objects / WEIGHT_ONE;
                byte_sampler_count_sample();
            }
            point = byte_sampler_next_point();
        }
        sum += objects / BLOCKS - 1;
        squares += pow(objects / BLOCKS - 1, 2);
    }
    cr_assert_lt(sqrt(squares / RUNS), 0.05);
    cr_assert_float_eq(sum, 0, SIGMAS * sqrt(squares));
}

Test(byte_sampler, the_programs_floating_point_flags_stay_clear)
{
    feclearexcept(FE_ALL_EXCEPT);
    byte_sampler_configure(12345);
    byte_sampler_weight(77, byte_sampler_next_point().rate);
    cr_assert_eq(fetestexcept(FE_ALL_EXCEPT), 0);
}
