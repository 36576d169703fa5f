#include "heapdump/stack_counters.h"

#include "base/numbers.h"
#include "heapdump/tag.h"

#include <criterion/criterion.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/resource.h>

enum { STACKS = 16, FIRST = STACK_FIRST_CAPTURED_ID };

struct sums {
    struct stack_counters_row all, of_stack[FIRST + STACKS];
};

static void add_up(const struct stack_counters_row *row, void *context)
{
    struct sums *sums = context;
    sums->all.alloc_objects += row->alloc_objects;
    sums->all.alloc_bytes += row->alloc_bytes;
    sums->all.inuse_objects += row->inuse_objects;
    sums->all.inuse_bytes += row->inuse_bytes;
    sums->all.peak_bytes += row->peak_bytes;
    if (row->stack < FIRST + STACKS)
        sums->of_stack[row->stack] = *row;
}

static struct sums read_sums(void)
{
    struct sums sums = {0};
    stack_counters_each(add_up, &sums);
    return sums;
}

static struct sample_weight exactly(size_t size)
{
    return byte_sampler_weight(size, SAMPLE_RATE_EXACT);
}

static void open_ledger(void)
{
    cr_assert(stack_counters_open());
}

TestSuite(stack_counters, .init = open_ledger);

Test(stack_counters, the_peak_is_what_a_copy_at_every_new_high_would_show)
{
    enum { SLOTS = 200, STEPS = 20000 };
    size_t sizes[SLOTS] = {0};
    int64_t live[STACKS] = {0}, at_peak[STACKS] = {0}, total = 0, peak = 0;
    unsigned seed = 1;
    uint32_t generation = 0;
    for (int step = 0; step < STEPS; step++) {
        size_t slot = rand_r(&seed) % SLOTS, stack = slot % STACKS;
        int64_t change = -(int64_t)sizes[slot];
        if (sizes[slot]) {
            cr_assert(stack_counters_remove(FIRST + stack, exactly(sizes[slot]), generation));
            sizes[slot] = 0;
        } else {
            change = (int64_t)(sizes[slot] = 1 + rand_r(&seed) % (100 + step));
            generation = stack_counters_add(FIRST + stack, exactly(sizes[slot]));
        }
        live[stack] += change;
        if ((total += change) > peak) {
            peak = total;
            memcpy(at_peak, live, sizeof live);
        }
        struct sums sums = read_sums();
        for (stack = 0; stack < STACKS; stack++)
            if (sums.of_stack[FIRST + stack].peak_bytes != at_peak[stack])
                cr_assert_fail("stack %zu at step %d", stack, step);
    }
}

Test(stack_counters, fractions_of_many_stacks_add_up)
{
    enum { MANY = 10000 };
    for (stack_id stack = FIRST; stack < FIRST + MANY; stack++)
        stack_counters_add(stack, (struct sample_weight){WEIGHT_ONE * 5 / 4, WEIGHT_ONE * 7 / 4});
    cr_assert_leq(llabs(read_sums().all.inuse_objects - MANY * 5 / 4), 10);
    cr_assert_leq(llabs(read_sums().all.alloc_bytes - MANY * 7 / 4), 10);
}

Test(stack_counters, stacks_past_the_limit_count_as_overflow_and_totals_stay_right)
{
    enum { EXTRA = 1000, ALL = STACK_COUNTERS_MAX_STACKS + EXTRA };
    uint32_t generation = 0;
    for (stack_id stack = FIRST; stack < FIRST + ALL; stack++)
        generation = stack_counters_add(stack, exactly(10));
    cr_assert(stack_counters_remove(FIRST + ALL - 1, exactly(10), generation));
    struct sums sums = read_sums();
    cr_assert_eq(sums.all.alloc_objects, ALL);
    cr_assert_eq(sums.all.inuse_bytes, (ALL - 1) * 10);
    cr_assert_eq(sums.of_stack[STACK_OVERFLOW_ID].inuse_objects, EXTRA - 1);
}

Test(stack_counters, a_block_counted_without_memory_is_subtracted_where_it_was_counted)
{
    struct rlimit limit;
    getrlimit(RLIMIT_AS, &limit);
    setrlimit(RLIMIT_AS, &(struct rlimit){0, limit.rlim_max});
    uint32_t generation = stack_counters_add(FIRST, exactly(100));
    setrlimit(RLIMIT_AS, &limit);
    stack_counters_add(FIRST, exactly(10));
    stack_counters_add(FIRST + 1, exactly(1));
    cr_assert(stack_counters_remove(FIRST, exactly(100), generation));
    struct sums sums = read_sums();
    cr_assert_eq(sums.of_stack[STACK_OVERFLOW_ID].inuse_bytes, 10);
    cr_assert_eq(sums.of_stack[FIRST + 1].inuse_bytes, 1);
}

Test(stack_counters, allocated_bytes_outgrow_the_fixed_point_counter)
{
    const size_t size = 1024 * GIB;
    enum { ROUNDS = 10000 };
    for (int round = 0; round < ROUNDS; round++)
        stack_counters_remove(FIRST, exactly(size), stack_counters_add(FIRST, exactly(size)));
    cr_assert_eq(read_sums().all.alloc_bytes, (int64_t)size * ROUNDS);
    cr_assert_eq(read_sums().all.peak_bytes, (int64_t)size);
}

Test(stack_counters, a_block_of_an_earlier_run_is_not_subtracted)
{
    uint32_t earlier = stack_counters_add(FIRST, exactly(100));
    stack_counters_close();
    cr_assert_eq(stack_counters_add(FIRST, exactly(1)), STACK_COUNTERS_CLOSED);
    open_ledger();
    stack_counters_add(FIRST, exactly(300));
    cr_assert_not(stack_counters_remove(FIRST, exactly(100), earlier));
    cr_assert_eq(read_sums().all.inuse_bytes, 300);
    cr_assert_eq(read_sums().all.alloc_bytes, 300);
}

Test(stack_counters, a_generation_that_comes_round_again_makes_nothing_negative)
{
    uint32_t ancient = stack_counters_add(FIRST, exactly(100));
    for (int run = 1; run <= STACK_COUNTERS_LAST_GENERATION; run++) {
        stack_counters_close();
        open_ledger();
    }
    cr_assert_eq(stack_counters_add(FIRST + 1, exactly(7)), ancient);
    cr_assert_not(stack_counters_remove(FIRST, exactly(100), ancient));
    cr_assert_eq(read_sums().all.inuse_bytes, 7);
}

Test(stack_counters, a_reset_forgets_allocations_and_the_peak_but_not_live_blocks)
{
    stack_counters_add(FIRST, exactly(10));
    stack_counters_remove(FIRST + 1, exactly(500), stack_counters_add(FIRST + 1, exactly(500)));
    struct sums before = {0};
    stack_counters_each_and_reset(add_up, &before);
    cr_assert(before.all.alloc_bytes == 510 && before.all.peak_bytes == 510);
    struct stack_counters_row after = read_sums().all;
    cr_assert(after.alloc_bytes == 0 && after.inuse_bytes == 10 && after.peak_bytes == 10);
}

enum { THREADS = 4, CHURN_ROUNDS = 200000 };

static void *churn(void *unused)
{
    for (int round = 0; round < CHURN_ROUNDS; round++) {
        stack_id stack = FIRST + round % STACKS;
        stack_counters_remove(stack, exactly(8), stack_counters_add(stack, exactly(8)));
    }
    return unused;
}

Test(stack_counters, resets_under_busy_threads_show_each_sample_once_even_if_undone)
{
    pthread_t threads[THREADS];
    for (int thread = 0; thread < THREADS; thread++)
        cr_assert_eq(pthread_create(&threads[thread], NULL, churn, NULL), 0);
    struct sums sums = {0};
    for (int thread = 0; thread < THREADS; thread++)
        for (int walk = 0; pthread_tryjoin_np(threads[thread], NULL) != 0; walk++) {
            bool is_undone = walk % 3 == 1;
            stack_counters_each_and_reset(add_up, is_undone ? &(struct sums){0} : &sums);
            stack_counters_end_reset(is_undone);
        }
    stack_counters_each(add_up, &sums);
    cr_assert_eq(sums.all.alloc_objects, THREADS * CHURN_ROUNDS);
    cr_assert_eq(sums.all.alloc_bytes, THREADS * CHURN_ROUNDS * 8);
    cr_assert_eq(read_sums().all.inuse_bytes, 0);
}
