#include "base/numbers.h"
#include "base/os/os.h"
#include "base/os/timers.h"
#include "sampler/cpu/sampler.h"

#include <criterion/criterion.h>

static volatile int is_wanted;

static int filter(void *wanted)
{
    return *(volatile int *)wanted;
}

static void burn_ms(int64_t ms)
{
    int64_t end_ns = os_clock_ns(CLOCK_THREAD_CPUTIME_ID) + ms * NS_PER_MS;
    while (os_clock_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns) {
        for (volatile int i = 0; i < 1000000; i++) {
        }
    }
}

static void start(void)
{
    struct cpu_sampler_config config = {
        .plan = {CPU_TIMER_TICKS, 10 * NS_PER_MS, os_tick_ns()},
        .filter = filter,
        .filter_argument = (void *)&is_wanted,
    };
    cr_assert_eq(cpu_sampler_start(&config), 0);
}

static double kept_ms(struct cpu_snapshot *snapshot)
{
    int64_t ns = 0;
    cpu_tally_share_pools(snapshot->tally);
    for (size_t i = 0; i < snapshot->tally->row_count; i++) {
        const struct cpu_row *row = &snapshot->tally->rows[i];
        ns += row->key.stack == CPU_STACK_REFUSED ? 0 : row->ns;
    }
    return (double)ns / NS_PER_MS;
}

Test(cpu_sampler, time_that_the_filter_refuses_goes_to_no_other_sample)
{
    struct cpu_snapshot snapshot;
    start();
    burn_ms(300);
    is_wanted = 1;
    burn_ms(200);
    cr_assert(cpu_sampler_stop(&snapshot));
    cr_assert_float_eq(kept_ms(&snapshot), 200, 60);
}

Test(cpu_sampler, only_a_reset_starts_from_zero)
{
    struct cpu_snapshot snapshot;
    is_wanted = 1;
    start();
    burn_ms(150);
    cr_assert(cpu_sampler_snapshot(&snapshot, false));
    burn_ms(150);
    cr_assert(cpu_sampler_snapshot(&snapshot, true));
    cr_assert_float_eq(kept_ms(&snapshot), 300, 40);
    burn_ms(150);
    cr_assert(cpu_sampler_stop(&snapshot));
    cr_assert_float_eq(kept_ms(&snapshot), 150, 40);
}
