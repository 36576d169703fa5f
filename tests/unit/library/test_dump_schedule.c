#include "base/numbers.h"
#include "base/settings.h"
#include "heapdump/thinning.h"
#include "heapdump/timeline.h"
#include "heapdump/triggers.h"

#include <criterion/criterion.h>
#include <string.h>

#define SECOND NS_PER_SECOND

static struct stack_counters_totals totals(uint64_t allocated_bytes, uint64_t freed_bytes)
{
    return (struct stack_counters_totals){allocated_bytes * WEIGHT_ONE, freed_bytes * WEIGHT_ONE,
                                          (allocated_bytes - freed_bytes) * WEIGHT_ONE};
}

Test(triggers, the_default_allocation_trigger_waits_10_seconds_and_a_set_one_does_not)
{
    triggers_restart(totals(0, 0), 0);
    cr_assert_eq(triggers_due(totals(5 * GIB, 5 * GIB), SECOND / 2), TRIGGER_NONE);
    cr_assert_neq(triggers_due(totals(5 * GIB, 5 * GIB), 9 * SECOND), TRIGGER_DEFAULT);
    cr_assert_eq(triggers_due(totals(5 * GIB, 5 * GIB), 10 * SECOND), TRIGGER_DEFAULT);
    settings.heap_allocation_interval_bytes = GIB;
    cr_assert_eq(triggers_due(totals(GIB, GIB), 1), TRIGGER_EXPLICIT);
}

Test(triggers, the_inuse_trigger_counts_from_the_highest_dump)
{
    triggers_restart(totals(0, 0), 0);
    triggers_note_dump(totals(300 * MIB, 0), 0);
    triggers_note_dump(totals(300 * MIB, 300 * MIB), 0);
    cr_assert_eq(triggers_due(totals(699 * MIB, 300 * MIB), 1), TRIGGER_NONE);
    cr_assert_eq(triggers_due(totals(700 * MIB, 300 * MIB), 1), TRIGGER_DEFAULT);
    settings.heap_inuse_interval_bytes = 0;
    cr_assert_eq(triggers_due(totals(700 * MIB, 300 * MIB), 1), TRIGGER_NONE);
}

Test(triggers, a_checkpoint_is_due_within_10_seconds_but_only_after_a_change)
{
    triggers_restart(totals(0, 0), 0);
    cr_assert_eq(triggers_due(totals(1, 0), 9 * SECOND), TRIGGER_CHECKPOINT);
    triggers_note_checkpoint(totals(1, 0), 9 * SECOND);
    cr_assert_eq(triggers_due(totals(1, 0), 99 * SECOND), TRIGGER_NONE);
    cr_assert_eq(triggers_due(totals(1, 1), 12 * SECOND), TRIGGER_NONE);
    cr_assert_eq(triggers_due(totals(1, 1), 18 * SECOND), TRIGGER_CHECKPOINT);
}

Test(triggers, totals_from_before_the_last_dump_fire_nothing)
{
    settings.heap_allocation_interval_bytes = MIB;
    triggers_restart(totals(2 * MIB, 0), 0);
    cr_assert_eq(triggers_due(totals(MIB, 0), 1), TRIGGER_NONE);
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
