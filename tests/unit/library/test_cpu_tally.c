#include "sampler/cpu/weights.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <string.h>

#define MS INT64_C(1000000)

static const struct cpu_timer_plan ticks = {CPU_TIMER_TICKS, 10 * MS, 4 * MS};
static const struct cpu_timer_plan perf = {CPU_TIMER_PERF, 1 * MS, 4 * MS};
static const struct cpu_key here = {.stack = 10}, there = {.stack = 11};

static int64_t ns_of(const struct cpu_tally *tally, stack_id stack)
{
    int64_t ns = 0;
    for (size_t i = 0; i < tally->row_count; i++)
        ns += tally->rows[i].key.stack == stack ? tally->rows[i].ns : 0;
    return ns;
}

Test(cpu_tally, unsampled_threads_go_to_the_first_samples_of_their_own_family)
{
    struct cpu_tally *tally = cpu_tally_create();
    struct cpu_thread lasting = {0}, sampled = {.family = 1};
    cpu_weigh_sample(tally, &lasting, &here, 3 * MS);
    cpu_weigh_sample(tally, &lasting, &here, 15 * MS);
    cpu_weigh_tail(tally, &ticks, &lasting, 20 * MS);
    cpu_weigh_sample(tally, &sampled, &(struct cpu_key){.stack = 11, .family = 1}, MS / 2);
    cpu_weigh_tail(tally, &ticks, &sampled, MS);
    for (int i = 0; i < 9; i++)
        cpu_weigh_tail(tally, &ticks, &(struct cpu_thread){.family = 1}, MS);
    cpu_tally_share_pools(tally);
    cr_assert_eq(ns_of(tally, 10), 20 * MS);
    cr_assert_eq(ns_of(tally, 11), 10 * MS);
}

Test(cpu_tally, periods_that_perf_skips_go_to_the_next_tick_in_the_kernel)
{
    struct cpu_tally *tally = cpu_tally_create();
    struct cpu_thread thread = {0};
    cpu_weigh_user_sample(tally, &perf, &thread, &here, 1 * MS);
    cpu_weigh_user_sample(tally, &perf, &thread, &here, 5 * MS);
    cpu_weigh_kernel_tick(tally, &perf, &thread, &there, 7 * MS + MS / 2);
    cpu_weigh_user_sample(tally, &perf, &thread, &here, 8 * MS);
    cpu_tally_share_pools(tally);
    cr_assert_eq(ns_of(tally, here.stack), 3 * MS);
    cr_assert_eq(ns_of(tally, there.stack), 5 * MS);
}

Test(cpu_tally, a_full_tally_and_its_copy_keep_the_total)
{
    enum { SAMPLES = CPU_TALLY_MAX_ROWS + 5000 };
    struct cpu_tally *tally = cpu_tally_create();
    for (int pass = 0; pass < 2; pass++) {
        for (int i = 0; i < SAMPLES; i++) {
            struct cpu_key key = {.stack = STACK_FIRST_CAPTURED_ID + i, .family = i % CPU_FAMILIES};
            cpu_tally_add_first(tally, &key, 7);
        }
        tally = cpu_tally_copy(tally);
    }
    cpu_tally_share_pools(tally);
    int64_t total_ns = 0;
    for (size_t i = 0; i < tally->row_count; i++)
        total_ns += tally->rows[i].ns;
    cr_assert_leq(tally->row_count, CPU_TALLY_MAX_ROWS);
    cr_assert_eq(total_ns, 2 * 7 * SAMPLES);
    cr_assert_geq(tally->overflowed_samples, 5000);
    cr_assert_eq(ns_of(tally, STACK_OVERFLOW_ID), 7 * tally->overflowed_samples);
}

static const char *value_of(const char *key)
{
    struct profile_label labels[CPU_LABELS_MAX_PER_SET];
    for (size_t i = cpu_labels_read(cpu_labels_of_thread(), labels); i--;) {
        if (strcmp(labels[i].key, key) == 0)
            return labels[i].text;
    }
    return "(none)";
}

Test(cpu_labels, keys_are_set_replaced_and_removed)
{
    cr_assert(cpu_labels_set("tenant", "a"));
    cpu_labels_id alone = cpu_labels_of_thread();
    cr_assert(cpu_labels_set("route", "/old") && cpu_labels_set("route", "/new"));
    cr_assert_str_eq(value_of("tenant"), "a");
    cr_assert_str_eq(value_of("route"), "/new");
    cr_assert(cpu_labels_set("route", NULL));
    cr_assert_eq(cpu_labels_of_thread(), alone);
}

Test(cpu_labels, past_a_limit_no_old_value_stays)
{
    char text[CPU_LABELS_MAX_BYTES + 1] = {0};
    cr_assert(cpu_labels_set("key", "old"));
    cr_assert_not(cpu_labels_set("key", memset(text, 'x', CPU_LABELS_MAX_BYTES)));
    cr_assert_str_eq(value_of("key"), "(none)");

    int sets = 0;
    do
        snprintf(text, sizeof text, "%d", sets++);
    while (cpu_labels_set("key", text));
    cr_assert(sets > CPU_LABELS_MAX_SETS / 2 && sets <= CPU_LABELS_MAX_SETS);
    cr_assert_str_eq(value_of("key"), "(none)");
}
