#include "base/numbers.h"
#include "base/settings.h"
#include "heapdump/activity.h"
#include "heapdump/timeline.h"
#include "process/files/name.h"
#include "process/files/thinning.h"
#include "process/schedule.h"

#include <criterion/criterion.h>
#include <string.h>

#define SECOND NS_PER_SECOND

static struct stack_counters_totals totals(uint64_t allocated_bytes, uint64_t freed_bytes)
{
    return (struct stack_counters_totals){allocated_bytes * WEIGHT_ONE, freed_bytes * WEIGHT_ONE,
                                          (allocated_bytes - freed_bytes) * WEIGHT_ONE};
}

enum { NOTHING = -1 };

static void restart(struct stack_counters_totals heap)
{
    schedule_restart(PROFILE_CPU, &(struct schedule_moment){.heap = heap}, false);
    schedule_restart(PROFILE_HEAP, &(struct schedule_moment){.heap = heap}, false);
}

static int due_at(struct stack_counters_totals heap, int64_t now_ns)
{
    struct due due =
        schedule_take_due(PROFILE_HEAP, 0, &(struct schedule_moment){now_ns, heap, 0, 0});
    return due.kinds ? (int)due.cause : NOTHING;
}

static void note_write(bool is_checkpoint, struct stack_counters_totals heap, int64_t now_ns)
{
    schedule_note_begin(PROFILE_HEAP, is_checkpoint, &(struct schedule_moment){now_ns, heap, 0, 0});
    schedule_note_end(PROFILE_HEAP, now_ns, 0);
}

Test(schedule, the_default_allocation_trigger_waits_10_seconds_and_a_set_one_does_not)
{
    restart(totals(0, 0));
    cr_assert_eq(due_at(totals(5 * GIB, 5 * GIB), SECOND / 2), NOTHING);
    cr_assert_neq(due_at(totals(5 * GIB, 5 * GIB), 9 * SECOND), DUE_DEFAULT_TRIGGER);
    cr_assert_eq(due_at(totals(5 * GIB, 5 * GIB), 10 * SECOND), DUE_DEFAULT_TRIGGER);
    settings.heap_allocation_interval_bytes = GIB;
    cr_assert_eq(due_at(totals(GIB, GIB), 1), DUE_EXPLICIT_TRIGGER);
}

Test(schedule, the_inuse_trigger_counts_from_the_highest_dump)
{
    restart(totals(0, 0));
    note_write(false, totals(300 * MIB, 0), 0);
    note_write(false, totals(300 * MIB, 300 * MIB), 0);
    cr_assert_eq(due_at(totals(699 * MIB, 300 * MIB), 1), DUE_CHECKPOINT);
    cr_assert_eq(due_at(totals(700 * MIB, 300 * MIB), 1), DUE_DEFAULT_TRIGGER);
    settings.heap_inuse_interval_bytes = 0;
    cr_assert_eq(due_at(totals(700 * MIB, 300 * MIB), 1), DUE_CHECKPOINT);
}

Test(schedule, a_checkpoint_is_due_within_10_seconds_but_only_after_a_change)
{
    restart(totals(0, 0));
    cr_assert_eq(due_at(totals(1, 0), 9 * SECOND), DUE_CHECKPOINT);
    note_write(true, totals(1, 0), 9 * SECOND);
    cr_assert_eq(due_at(totals(1, 1), 12 * SECOND), NOTHING);
    cr_assert_eq(due_at(totals(1, 1), 18 * SECOND), DUE_CHECKPOINT);
    note_write(true, totals(1, 1), 18 * SECOND);
    cr_assert_eq(due_at(totals(1, 1), 99 * SECOND), NOTHING);
}

Test(schedule, many_threads_get_a_cpu_checkpoint_within_10_seconds_of_cpu_time)
{
    restart(totals(0, 0));
    struct schedule_moment moment = {.now_ns = SECOND / 2, .cpu_ns = SECOND, .cpu_samples = 100};
    cr_assert_eq(schedule_take_due(PROFILE_CPU, 0, &moment).kinds, 0);
    moment.cpu_ns = 9 * SECOND;
    cr_assert_eq(schedule_take_due(PROFILE_CPU, 0, &moment).kinds, PROFILE_CPU);
    cr_assert_not(schedule_cannot_wait(&moment, false));
    moment.cpu_ns = 10 * SECOND - 1;
    cr_assert(schedule_cannot_wait(&moment, false));
}

Test(schedule, a_slow_cpu_checkpoint_begins_earlier_and_does_not_wait_for_the_heaps)
{
    restart(totals(0, 0));
    schedule_note_begin(PROFILE_CPU, true, &(struct schedule_moment){0});
    schedule_note_end(PROFILE_CPU, NS_PER_MS, 2 * SECOND);
    struct schedule_moment moment = {SECOND / 2, totals(GIB, 0), 6 * SECOND, 600};
    cr_assert_eq(schedule_take_due(PROFILE_BOTH, PROFILE_HEAP, &moment).kinds, PROFILE_CPU);
}

Test(schedule, growth_begins_a_checkpoint_early_only_while_writing_is_cheap)
{
    restart(totals(0, 0));
    schedule_note_begin(PROFILE_HEAP, true, &(struct schedule_moment){.heap = totals(40 * MIB, 0)});
    schedule_note_end(PROFILE_HEAP, 5 * NS_PER_MS, 5 * NS_PER_MS);
    cr_assert_eq(due_at(totals(50 * MIB, 0), SECOND / 4), NOTHING);
    cr_assert(schedule_heap_is_at_risk(totals(52 * MIB, 0)));
    cr_assert_eq(due_at(totals(50 * MIB, 0), SECOND * 3 / 4), DUE_CHECKPOINT);
}

Test(schedule, a_dump_that_holds_less_counts_before_its_job_has_ended)
{
    restart(totals(100 * MIB, 0));
    schedule_note_begin(PROFILE_HEAP, true,
                        &(struct schedule_moment){.heap = totals(100 * MIB, 0)});
    schedule_note_dumped(MIB * WEIGHT_ONE);
    cr_assert(schedule_heap_is_at_risk(totals(100 * MIB, 0)));
}

Test(schedule, a_checkpoint_that_spans_the_end_of_an_interval_does_not_skip_it)
{
    settings.continuous_interval_ns = 60 * SECOND;
    restart(totals(0, 0));
    schedule_note_begin(PROFILE_HEAP, true, &(struct schedule_moment){.now_ns = 59 * SECOND});
    schedule_note_end(PROFILE_HEAP, 61 * SECOND, SECOND);
    cr_assert_eq(due_at(totals(0, 0), 61 * SECOND), DUE_INTERVAL);
    cr_assert_eq(due_at(totals(0, 0), 62 * SECOND), NOTHING);
}

Test(schedule, a_program_that_may_vanish_saves_its_work_after_a_long_wait_and_a_slow_write)
{
    schedule_restart(PROFILE_CPU, &(struct schedule_moment){0}, true);
    struct schedule_moment moment = {.now_ns = 60 * SECOND, .cpu_ns = NS_PER_MS, .cpu_samples = 1};
    cr_assert_eq(schedule_take_due(PROFILE_CPU, 0, &moment).kinds, PROFILE_CPU);
    schedule_note_begin(PROFILE_CPU, true, &moment);
    schedule_note_end(PROFILE_CPU, 61 * SECOND, NS_PER_MS);
    moment = (struct schedule_moment){61 * SECOND + 10 * NS_PER_MS, {0}, 12 * NS_PER_MS, 2};
    cr_assert_eq(schedule_take_due(PROFILE_CPU, 0, &moment).kinds, 0);
    moment = (struct schedule_moment){61 * SECOND + 30 * NS_PER_MS, {0}, 32 * NS_PER_MS, 4};
    cr_assert_eq(schedule_take_due(PROFILE_CPU, 0, &moment).kinds, PROFILE_CPU);
}

Test(schedule, continuous_mode_has_no_default_trigger)
{
    settings.continuous_interval_ns = 60 * SECOND;
    restart(totals(0, 0));
    cr_assert_eq(due_at(totals(9 * GIB, GIB), 30 * SECOND), DUE_CHECKPOINT);
    cr_assert_eq(due_at(totals(9 * GIB, GIB), 60 * SECOND), DUE_INTERVAL);
}

Test(schedule, totals_from_before_the_last_dump_fire_nothing)
{
    settings.heap_allocation_interval_bytes = MIB;
    restart(totals(2 * MIB, 0));
    cr_assert_eq(due_at(totals(MIB, 0), 1), NOTHING);
}

static int times_heard;

static void hear(void)
{
    times_heard++;
}

Test(activity, growth_back_to_an_earlier_height_is_heard_within_one_tick)
{
    const struct sample_weight weight = {WEIGHT_ONE, GIB * WEIGHT_ONE};
    cr_assert(stack_counters_open());
    activity_begin(hear, false);
    timeline_restart(timeline_now_ns() - 3600 * SECOND, 0);
    uint32_t generation = stack_counters_add(STACK_OVERFLOW_ID, weight);
    activity_note_change((int64_t)weight.bytes);
    stack_counters_remove(STACK_OVERFLOW_ID, weight, generation);
    for (int64_t tick_ns = timeline_now_ns(); timeline_now_ns() == tick_ns;)
        continue;
    activity_note_change(-(int64_t)weight.bytes);
    stack_counters_add(STACK_OVERFLOW_ID, weight);
    activity_note_change((int64_t)weight.bytes);
    cr_assert_eq(times_heard, 3);
}

Test(names, times_are_in_utc_across_leap_days)
{
    char text[NAME_TIME_BYTES];
    name_format_time(text, 1709251199 * SECOND);
    cr_assert_str_eq(text, "20240229-235959");
    name_format_time(text, 1735689600 * SECOND);
    cr_assert_str_eq(text, "20250101-000000");
}

Test(thinning, keeps_the_first_the_newest_and_a_spread_between)
{
    enum { DUMPS = 100000 };
    struct thinning thinning = {0};
    unsigned removed = 0;
    for (unsigned number = 1; number <= DUMPS; number++)
        removed += thinning_add(&thinning, number) != 0;
    cr_assert_eq(removed, DUMPS - THINNING_KEPT_DUMPS);
    cr_assert_eq(thinning.numbers[0], 1);
    cr_assert_eq(thinning.numbers[THINNING_KEPT_DUMPS - 1], DUMPS);
    for (size_t index = 1; index < THINNING_KEPT_DUMPS; index++)
        cr_assert_lt(thinning.numbers[index] - thinning.numbers[index - 1], DUMPS / 2);
}

Test(timeline, a_short_spike_survives_a_month_of_merging)
{
    const int64_t month_ns = SECOND * 3600 * 24 * 30;
    char text[TIMELINE_TEXT_BYTES];
    timeline_restart(0, 0);
    timeline_note(SECOND, 0, 9000);
    timeline_note(SECOND + 1, 9000, 70);
    timeline_format(month_ns, 70, text);
    cr_assert_eq(strncmp(text, "0:9000 ", strlen("0:9000 ")), 0, "%s", text);
    cr_assert_str_eq(strrchr(text, ' '), " 2592000000:70");
}

Test(timeline, an_idle_stretch_shows_the_size_that_the_last_free_left)
{
    char text[TIMELINE_TEXT_BYTES];
    timeline_restart(0, 0);
    timeline_note(1, 0, 9000);
    timeline_note(2, 9000, 70);
    timeline_note(100 * NS_PER_MS, 70, 500);
    timeline_format(100 * NS_PER_MS, 500, text);
    cr_assert_str_eq(text, "0:9000 1:70 99:70 100:500 100:500");
}
