#include "malloc/control.h"
#include "malloc/pages/retention.h"
#include "malloc/release.h"
#include "malloc/resize.h"
#include "malloc/survey.h"

#include <criterion/criterion.h>
#include <pthread.h>
#include <string.h>

static void *take(size_t size)
{
    void *block = allocate_fast(size);
    return block ? block
                 : allocate_any(&(struct request){.size = size, .alignment = MIN_ALIGNMENT});
}

static void *grow(void *block, size_t size)
{
    return resize(block, &(struct request){.size = size, .alignment = MIN_ALIGNMENT});
}

static const size_t SIZES[] = {1, 100, 5000, 65536, 65537, 3 * MIB, 100 * MIB};

Test(allocator, statistics_count_live_blocks_exactly)
{
    void *blocks[COUNT_OF(SIZES)];
    size_t expected = 0;
    for (size_t i = 0; i < COUNT_OF(SIZES); i++) {
        blocks[i] = take(SIZES[i]);
        expected += malloc_rounded_size(SIZES[i], 1);
        cr_assert_eq(malloc_read_stats().live_bytes, expected);
    }
    for (size_t i = 0; i < COUNT_OF(SIZES); i++)
        release(blocks[i]);
    cr_assert_eq(malloc_read_stats().live_bytes, 0);
    malloc_release_memory();
    struct malloc_stats stats = malloc_read_stats();
    cr_assert_eq(stats.released_bytes, stats.mapped_bytes);
}

Test(allocator, survey_finds_live_blocks_by_any_address_and_no_freed_one)
{
    char *live[COUNT_OF(SIZES)], *freed[COUNT_OF(SIZES)];
    for (size_t i = 0; i < COUNT_OF(SIZES); i++) {
        live[i] = take(SIZES[i]);
        freed[i] = take(SIZES[i]);
    }
    for (size_t i = 0; i < COUNT_OF(SIZES); i++)
        release(freed[i]);
    cr_assert(survey_begin());
    for (size_t i = 0; i < COUNT_OF(SIZES); i++) {
        struct survey_block block;
        cr_assert(survey_find((uintptr_t)live[i] + SIZES[i] - 1, &block));
        cr_assert_eq(block.start, (uintptr_t)live[i]);
        cr_assert_not(survey_find((uintptr_t)freed[i], &block));
    }
    survey_end();
}

Test(allocator, estimates_what_is_resident_in_a_heap_too_big_to_ask_about)
{
    enum { BLOCKS = 10, TOUCHED_BYTES = 60 << 20 };
    for (int i = 0; i < BLOCKS; i++) {
        char *block = take(RESIDENT_EXACT_BYTES / 8);
        cr_assert_not_null(block);
        if (i == BLOCKS / 2)
            memset(block, 1, TOUCHED_BYTES);
    }
    /* Every third chunk is asked about, and 30 in a row are resident. */
    cr_assert_eq(malloc_resident_bytes(), TOUCHED_BYTES);
}

enum { DISTANCE_BYTES = 1000 };
static size_t sampled_bytes, released_bytes;

static struct sample_point fixed_point(void)
{
    return (struct sample_point){.distance_bytes = DISTANCE_BYTES};
}

static block_tag on_sampled(size_t size, uint32_t rate, const struct call_site *site)
{
    (void)rate, (void)site;
    sampled_bytes += size;
    return size;
}

static block_tag on_released(size_t size, block_tag tag, size_t successor_size)
{
    (void)successor_size;
    cr_assert_eq(size, tag);
    released_bytes += size;
    return tag;
}

Test(allocator, samples_the_allocation_that_passes_the_point)
{
    static const struct malloc_observer observer = {
        .next_point = fixed_point, .sampled = on_sampled, .released = on_released};
    release(take(100));
    malloc_observe(&observer);
    for (int i = 0; i < 110; i++)
        release(take(100));
    cr_assert_eq(sampled_bytes, 1000, "every eleventh block passes the point");
    cr_assert_eq(released_bytes, 1000);
}

Test(allocator, realloc_releases_the_old_sample_and_takes_a_new_one)
{
    static const struct malloc_observer observer = {.sampled = on_sampled, .released = on_released};
    malloc_observe(&observer);
    size_t size = 1;
    void *block = take(size);
    for (; size < 100 * MIB; size += 1 + size / 9) {
        block = grow(block, size);
        cr_assert_eq(sampled_bytes - released_bytes, size);
    }
    release(block);
    cr_assert_eq(sampled_bytes, released_bytes);
}

static struct sample_point distant_point(void)
{
    return (struct sample_point){.distance_bytes = MIB};
}

static void *take_next_sample(void)
{
    for (size_t before = sampled_bytes;;) {
        void *block = take(100);
        if (sampled_bytes != before)
            return block;
        release(block);
    }
}

static void *replace_sample(void *sample)
{
    release(take(100));
    release(sample);
    void *next = take_next_sample();
    release(next);
    return next;
}

Test(allocator, an_occasional_sample_is_reused_by_the_thread_that_frees_it_and_is_free_at_its_end)
{
    static const struct malloc_observer observer = {
        .next_point = distant_point, .sampled = on_sampled, .released = on_released};
    malloc_observe(&observer);
    void *sample = take_next_sample(), *next = NULL;
    pthread_t thread;
    cr_assert_eq(pthread_create(&thread, NULL, replace_sample, sample), 0);
    pthread_join(thread, &next);
    cr_assert_eq(next, sample);

    cr_assert_eq(malloc_read_stats().live_bytes, 0);
    cr_assert(survey_begin());
    cr_assert_not(survey_find((uintptr_t)sample, &(struct survey_block){0}));
    survey_end();
}

Test(retention, offers_pause_only_once_many_were_taken_back)
{
    for (int cycle = 0; cycle < 10000; cycle++) {
        cr_assert(cycle >= 10 || retention_wants_offer(100 * MIB, 0));
        retention_note_offer(100 * MIB, NS_PER_SECOND);
        retention_note_use(0, 0);
    }
    cr_assert_not(retention_wants_offer(100 * MIB, 0));
}

Test(retention, grows_when_purged_memory_is_needed_again_and_shrinks_when_it_is_not)
{
    size_t first_budget = retention_budget_bytes(0, false);
    retention_note_use(GIB, 0);
    cr_assert_eq(retention_budget_bytes(0, false), first_budget, "growth alone teaches nothing");
    retention_note_purge(100 * MIB, 0);
    retention_note_use(GIB, 0);
    cr_assert_eq(retention_budget_bytes(0, false), first_budget + 100 * MIB);

    size_t retained = 100 * MIB;
    for (int period = 0; period < 2; period++)
        retained = retention_decay(retained);
    cr_assert_leq(retained, 2 * MIB);
    cr_assert_leq(retention_budget_bytes(0, false), first_budget + 2 * MIB);
}

Test(retention, keeps_what_is_being_refilled_until_that_stops)
{
    for (size_t retained = 90 * MIB; retained >= 30 * MIB; retained -= 30 * MIB)
        cr_assert_eq(retention_decay(retained), retained);
    cr_assert_eq(retention_decay(30 * MIB), 0);
}
