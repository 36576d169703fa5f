#include "sampler/cpu/weights.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <string.h>

#define MS INT64_C(1000000)

static const struct cpu_timer_plan ticks = {CPU_TIMER_TICKS, 10 * MS, 4 * MS};
static const struct cpu_timer_plan perf = {CPU_TIMER_PERF, 1 * MS, 4 * MS};
static const struct cpu_key here = {.stack = 10}, there = {.stack = 11};

static int64_t ns_of(const struct cpu_sample_table *table, stack_id stack)
{
    int64_t ns = 0;
    for (size_t i = 0; i < table->row_count; i++)
        ns += table->rows[i].key.stack == stack ? table->rows[i].ns : 0;
    return ns;
}

Test(cpu_sample_table, unsampled_threads_go_to_the_first_samples_of_their_own_routine_id)
{
    struct cpu_sample_table *table = cpu_sample_table_create();
    struct cpu_thread lasting = {0}, sampled = {.routine_id = 1};
    cpu_weigh_sample(table, &lasting, &here, 3 * MS);
    cpu_weigh_sample(table, &lasting, &here, 15 * MS);
    cpu_weigh_tail(table, &ticks, &lasting, 20 * MS);
    cpu_weigh_sample(table, &sampled, &(struct cpu_key){.stack = 11, .routine_id = 1}, MS / 2);
    cpu_weigh_tail(table, &ticks, &sampled, MS);
    for (int i = 0; i < 9; i++)
        cpu_weigh_tail(table, &ticks, &(struct cpu_thread){.routine_id = 1}, MS);
    cpu_sample_table_share_pools(table);
    cr_assert_eq(ns_of(table, 10), 20 * MS);
    cr_assert_eq(ns_of(table, 11), 10 * MS);
}

Test(cpu_sample_table, periods_that_perf_skips_go_to_the_next_tick_in_the_kernel)
{
    struct cpu_sample_table *table = cpu_sample_table_create();
    struct cpu_thread thread = {.timers.perf_period_ns = MS};
    cpu_weigh_user_sample(table, &perf, &thread, &here, 1 * MS);
    cpu_weigh_user_sample(table, &perf, &thread, &here, 5 * MS);
    cpu_weigh_kernel_tick(table, &thread, &there, 7 * MS + MS / 2);
    cpu_weigh_user_sample(table, &perf, &thread, &here, 8 * MS);
    cpu_sample_table_share_pools(table);
    cr_assert_eq(ns_of(table, here.stack), 3 * MS);
    cr_assert_eq(ns_of(table, there.stack), 5 * MS);
}

Test(cpu_sample_table, a_full_table_and_its_copy_keep_the_total)
{
    enum { SAMPLES = CPU_SAMPLE_TABLE_MAX_ROWS + 5000 };
    struct cpu_sample_table *table = cpu_sample_table_create();
    for (int pass = 0; pass < 2; pass++) {
        for (int i = 0; i < SAMPLES; i++) {
            struct cpu_key key = {.stack = STACK_FIRST_CAPTURED_ID + i,
                                  .routine_id = i % CPU_ROUTINE_IDS};
            cpu_sample_table_add_first(table, &key, 7);
        }
        table = cpu_sample_table_copy(table);
    }
    cpu_sample_table_share_pools(table);
    int64_t total_ns = 0;
    for (size_t i = 0; i < table->row_count; i++)
        total_ns += table->rows[i].ns;
    cr_assert_leq(table->row_count, CPU_SAMPLE_TABLE_MAX_ROWS);
    cr_assert_eq(total_ns, 2 * 7 * SAMPLES);
    cr_assert_geq(table->overflowed_samples, 5000);
    cr_assert_eq(ns_of(table, STACK_OVERFLOW_ID), 7 * table->overflowed_samples);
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
