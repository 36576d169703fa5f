#include "base/numbers.h"
#include "base/os/os.h"
#include "base/os/signals.h"
#include "base/os/timers.h"
#include "sampler/cpu/sampler.h"

#include <criterion/criterion.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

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
    cpu_sample_table_share_pools(snapshot->table);
    for (size_t i = 0; i < snapshot->table->row_count; i++) {
        const struct cpu_row *row = &snapshot->table->rows[i];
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

Test(cpu_sampler, a_reset_that_is_undone_loses_nothing)
{
    struct cpu_snapshot first, snapshot;
    is_wanted = 1;
    start();
    burn_ms(150);
    cr_assert(cpu_sampler_snapshot(&first, true));
    burn_ms(150);
    cpu_sampler_undo_reset(&first);
    burn_ms(150);
    cr_assert(cpu_sampler_stop(&snapshot));
    cr_assert_float_eq(kept_ms(&snapshot), 450, 40);
    cr_assert_eq(snapshot.start_ns, first.start_ns);
    cr_assert_geq(snapshot.process_ns, 450 * 1000 * 1000);
}

static int count_timers(void)
{
    FILE *list = fopen("/proc/self/timers", "r");
    if (!list)
        cr_skip_test("the kernel lists no timers");
    int count = 0;
    for (char line[100]; fgets(line, sizeof line, list);)
        count += strncmp(line, "ID:", 3) == 0;
    fclose(list);
    return count;
}

static pthread_barrier_t meeting;

/* It meets the test once it has started, and again before it ends. */
static void *live_briefly(void *spent_ns)
{
    os_signal_mask(SIG_SETMASK, OS_ALL_SIGNALS);
    cpu_sampler_add_thread(1);
    *(int64_t *)spent_ns = os_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    pthread_barrier_wait(&meeting);
    pthread_barrier_wait(&meeting);
    cpu_sampler_remove_thread();
    return NULL;
}

static pthread_t start_brief_thread(int64_t *spent_ns)
{
    pthread_t thread;
    pthread_barrier_init(&meeting, NULL, 2);
    cr_assert_eq(pthread_create(&thread, NULL, live_briefly, spent_ns), 0);
    pthread_barrier_wait(&meeting);
    return thread;
}

static void end_brief_thread(pthread_t thread)
{
    pthread_barrier_wait(&meeting);
    pthread_join(thread, NULL);
}

Test(cpu_sampler, a_thread_without_a_sample_counts_whether_it_has_ended_or_not)
{
    struct cpu_snapshot snapshot;
    int64_t spent_ns = 0;
    start();
    end_brief_thread(start_brief_thread(&spent_ns));
    cr_assert(cpu_sampler_snapshot(&snapshot, true));
    cr_assert_geq(snapshot.table->pool_ns[1], spent_ns);

    pthread_t thread = start_brief_thread(&spent_ns);
    cr_assert(cpu_sampler_snapshot(&snapshot, true));
    cr_assert_geq(snapshot.table->pool_ns[1], spent_ns);
    end_brief_thread(thread);
}

Test(cpu_sampler, a_thread_without_a_sample_leaves_no_timer_at_its_end_or_at_a_stop)
{
    struct cpu_snapshot snapshot;
    int64_t spent_ns = 0;
    start();
    int timers = count_timers();
    end_brief_thread(start_brief_thread(&spent_ns));
    cr_assert_eq(count_timers(), timers);

    pthread_t thread = start_brief_thread(&spent_ns);
    cr_assert(cpu_sampler_stop(&snapshot));
    cr_assert_eq(count_timers(), 0);
    end_brief_thread(thread);
}
