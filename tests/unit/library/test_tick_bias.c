#include "base/hash.h"
#include "sampler/cpu/tick_bias.h"

#include <criterion/criterion.h>

enum { TICK_US = 4000, PERIOD_US = 10000 };

/* Simulates a loop under a timer on ticks. Each pause is longer by up to the jitter. */
static bool is_found(int64_t turn_us, int64_t work_us, int64_t jitter_us, uint64_t seed)
{
    struct tick_window window = {0};
    int64_t found_us = 0, turns = 0;
    for (int64_t start_us = TICK_US - 100; window.count < TICK_BIAS_WINDOW; turns++) {
        for (int64_t tick = start_us / TICK_US + 1;
             tick * TICK_US <= start_us + work_us && window.count < TICK_BIAS_WINDOW; tick++) {
            found_us += TICK_US;
            if (found_us >= (int64_t)(window.count + 1) * PERIOD_US)
                window.ticks[window.count++] = (uint32_t)tick;
        }
        start_us += turn_us + (int64_t)(hash_mix(seed << 32 | (uint64_t)turns) % (jitter_us + 1));
    }
    return tick_bias_in_cycle(&window, turns * work_us / TICK_US, turns);
}

Test(tick_bias, loops_of_round_periods_are_found)
{
    cr_assert(is_found(20000, 3000, 0, 0));
    cr_assert(is_found(10000, 4000, 0, 0));
    cr_assert(is_found(4000, 1000, 0, 0));
    cr_assert(is_found(100000, 8000, 0, 0));
}

Test(tick_bias, a_loop_of_two_ticks_is_found_although_it_was_late_twice)
{
    struct tick_window window = {.count = TICK_BIAS_WINDOW};
    for (uint32_t i = 0, turn = 0; i < TICK_BIAS_WINDOW; i++) {
        turn += 2 + hash_mix(i) % 2;
        window.ticks[i] = 2 * turn + (i == 7 || i == 20);
    }
    cr_assert(tick_bias_in_cycle(&window, 80, 80));
}

Test(tick_bias, loops_that_drift_are_not)
{
    for (uint64_t seed = 0; seed < 200; seed++) {
        cr_assert_not(is_found(20000, 3000, 3000, seed));
        cr_assert_not(is_found(1000, 900, 1000, seed));
    }
}

Test(tick_bias, a_thread_that_hardly_pauses_is_not)
{
    cr_assert_not(is_found(1000, 990, 0, 0));
}

Test(tick_bias, a_count_must_be_beyond_chance_and_matter)
{
    cr_assert(tick_bias_in_count(0, 100));
    cr_assert(tick_bias_in_count(500, 375));
    cr_assert_not(tick_bias_in_count(130, 100));
    cr_assert_not(tick_bias_in_count(105000, 100000));
    cr_assert_not(tick_bias_in_count(30, 2));
}
