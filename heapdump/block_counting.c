#include "heapdump/block_counting.h"

#include "base/compiler.h"
#include "base/hash.h"
#include "base/os/os.h"
#include "heapdump/stack_counters.h"
#include "sampler/stack/loss.h"

#include <string.h>

_Static_assert(SAMPLE_RATE_LIMIT <= UINT16_MAX + 1, "a record holds any rate");

/* A container that grows allocates, moves its elements and frees the old block. So the frees just
 * after a sample are watched for a block from the same code, smaller by a usual factor. */
enum { WATCHED_FREES = 2, SAME_CODE_FRAMES = 2, GROWTH_TOLERANCE = 32, GROWTH_EXTRA_BYTES = 2 };
/* Appending by a copy grows by far less. So does replacing one block with another, by chance, or
 * one helper's pair of blocks. So that needs more frames, and several samples of new sizes in a
 * row. */
enum { SMALL_STEP_SHARE = 8, SMALL_STEP_FRAMES = 16, DOUBTED_SMALL_STEPS = 4 };

/* The calling thread's latest sample. */
static _Thread_local struct {
    live_sample_id id;
    int64_t born_ns; /* tells it from a later block with the same record */
    uint64_t clock_bytes;
    stack_key key;
    size_t size;
    uint64_t objects;
    unsigned frees_to_watch, earlier_small_steps;
    bool has_freed_another;
} latest;

#define SET(field, value) atomic_store_explicit(&(field), value, memory_order_relaxed)
#define GET(field) atomic_load_explicit(&(field), memory_order_relaxed)

static _Atomic uint64_t widest_interval_bytes;

static void note_interval(uint64_t interval_bytes)
{
    uint64_t seen = GET(widest_interval_bytes);
    while (interval_bytes > seen &&
           !atomic_compare_exchange_weak_explicit(&widest_interval_bytes, &seen, interval_bytes,
                                                  memory_order_relaxed, memory_order_relaxed)) {
    }
}

bool block_counting_open(void)
{
    SET(widest_interval_bytes, 0);
    return stack_counters_open();
}

uint64_t block_counting_widest_interval_bytes(void)
{
    return size_max(GET(widest_interval_bytes),
                    byte_sampler_interval_bytes(byte_sampler_rate_now()));
}

struct counted_block block_counting_begin(stack_id stack, size_t size, uint32_t rate)
{
    struct sample_weight weight = byte_sampler_weight(size, rate);
    stack_key key = labelled_stacks_key((struct labelled_stack){stack, cpu_labels_of_thread()});
    uint32_t generation = stack_counters_add(key, weight);
    latest.id = NO_LIVE_SAMPLE;
    latest.frees_to_watch = 0;
    if (generation == STACK_COUNTERS_CLOSED)
        return (struct counted_block){0};
    if (weight.objects > WEIGHT_ONE)
        note_interval(byte_sampler_interval_bytes(rate));
    waste_note_size(stack_counters_sizes(key), size);
    struct waste_counters *waste = stack_counters_waste(key);
    if ((latest.earlier_small_steps = GET(waste->small_steps)))
        SET(waste->small_steps, 0);
    if (latest.earlier_small_steps && size == GET(waste->small_step_bytes))
        latest.earlier_small_steps = 0;
    live_sample_id id = live_samples_take();
    if (UNLIKELY(!id)) {
        stack_counters_remove(key, weight, generation);
        stack_loss_report_no_memory();
        return (struct counted_block){0};
    }
    latest.id = id;
    latest.born_ns = os_clock_ns(CLOCK_MONOTONIC);
    latest.clock_bytes = malloc_thread_clock_bytes();
    latest.key = key;
    latest.size = size;
    latest.objects = weight.objects;
    latest.frees_to_watch = WATCHED_FREES;
    latest.has_freed_another = false;

    struct live_sample *sample = live_samples_get(id);
    SET(sample->born_ns, latest.born_ns);
    SET(sample->size, size);
    SET(sample->large_block, 0);
    SET(sample->key, key);
    SET(sample->rate, rate);
    /* Pairs with a dump's walk. */
    atomic_store_explicit(&sample->generation, generation, memory_order_release);
    return (struct counted_block){id, (int64_t)weight.bytes};
}

static void count_regrowth(size_t copied_bytes)
{
    struct waste_counters *waste = stack_counters_waste(latest.key);
    waste_add(waste, WASTE_REGROWN_OBJECTS, latest.objects);
    waste_add(waste, WASTE_REGROWN_BYTES, latest.objects * copied_bytes);
    latest.frees_to_watch = 0;
}

void block_counting_place(block_tag tag, const void *block, struct replaced_block replaced)
{
    live_sample_id id = tag_sample(tag);
    if (!id || id != latest.id)
        return;
    if (latest.size >= WASTE_LARGE_BYTES)
        SET(live_samples_get(id)->large_block, (uintptr_t)block);
    malloc_watch_frees();
    if (!replaced.size)
        return;
    latest.frees_to_watch = 0;
    if (replaced.size < latest.size)
        count_regrowth(replaced.was_copied ? replaced.size : 0);
}

static bool is_near(size_t size, size_t expected)
{
    size_t tolerance = expected / GROWTH_TOLERANCE + GROWTH_EXTRA_BYTES;
    return size + tolerance >= expected && size <= expected + tolerance;
}

static bool is_same_code(stack_id first, stack_id second, size_t frames)
{
    uintptr_t addresses[2][SMALL_STEP_FRAMES];
    /* A site in Python's interpreter has only one address. */
    size_t depth = size_min(stack_table_addresses(first, addresses[0], frames),
                            stack_table_addresses(second, addresses[1], frames));
    return depth && !memcmp(addresses[0], addresses[1], depth * sizeof **addresses);
}

/* Returns whether it is one, and beyond doubt. */
static bool note_small_step(size_t size, site_id site, stack_id stack)
{
    if (latest.size - size > size / SMALL_STEP_SHARE ||
        !is_same_code(site, stack, SMALL_STEP_FRAMES) ||
        stack_table_python_frame(site) != stack_table_python_frame(stack))
        return false;
    struct waste_counters *waste = stack_counters_waste(latest.key);
    SET(waste->small_steps, latest.earlier_small_steps + 1);
    SET(waste->small_step_bytes, latest.size);
    return latest.earlier_small_steps >= DOUBTED_SMALL_STEPS;
}

bool block_counting_watch_free(size_t size, site_id site)
{
    latest.has_freed_another = true;
    if (!latest.frees_to_watch)
        return false;
    latest.frees_to_watch--;
    if (size >= latest.size)
        return latest.frees_to_watch;
    stack_id stack = labelled_stacks_read(latest.key).stack;
    bool is_usual = is_near(latest.size, 2 * size) || is_near(latest.size, size * 3 / 2);
    if (is_usual ? is_same_code(site, stack, SAME_CODE_FRAMES) : note_small_step(size, site, stack))
        count_regrowth(size);
    return latest.frees_to_watch;
}

/* Measuring takes system calls. So while a site frees one size again and again, only a random few
 * of its sampled blocks are measured, and each stands for those that follow. */
static uint64_t untouched_bytes_of(const struct live_sample *sample, uintptr_t block)
{
    enum { SITES = 4, ALWAYS_MEASURED = 256, MEASURED_ONE_IN = 16 };
    static _Thread_local struct streak {
        stack_key key;
        uint32_t length;
        uint64_t size, untouched_bytes;
    } streaks[SITES];
    stack_key key = GET(sample->key);
    uint64_t size = GET(sample->size);
    struct streak *streak = &streaks[hash_mix(key) % SITES];
    if (streak->key != key || streak->size != size || GET(sample->rate) == SAMPLE_RATE_EXACT)
        *streak = (struct streak){.key = key, .size = size};
    if (streak->length++ < ALWAYS_MEASURED ||
        hash_mix((uint64_t)GET(sample->born_ns) + streak->length) % MEASURED_ONE_IN == 0)
        streak->untouched_bytes = waste_untouched_bytes(block, size);
    return streak->untouched_bytes;
}

static void count_end(live_sample_id id, const struct live_sample *sample, uint64_t objects,
                      size_t successor_size)
{
    struct waste_counters *waste = stack_counters_waste(GET(sample->key));
    waste_note_lifetime(waste, os_clock_ns(CLOCK_MONOTONIC) - GET(sample->born_ns), objects);
    if (id == latest.id && GET(sample->born_ns) == latest.born_ns &&
        latest.clock_bytes + successor_size == malloc_thread_clock_bytes()) {
        waste_add(waste, WASTE_TEMPORARY_OBJECTS, objects);
        if (!latest.has_freed_another)
            waste_add(waste, WASTE_STRICT_OBJECTS, objects);
    }
    uintptr_t block = GET(sample->large_block);
    if (block && !successor_size)
        waste_add(waste, WASTE_UNTOUCHED_BYTES, objects * untouched_bytes_of(sample, block));
}

int64_t block_counting_end(live_sample_id id, size_t successor_size)
{
    struct live_sample *sample = live_samples_get(id);
    stack_key key = GET(sample->key);
    struct sample_weight weight = byte_sampler_weight(GET(sample->size), GET(sample->rate));
    bool was_counted = stack_counters_remove(key, weight, GET(sample->generation));
    if (was_counted)
        count_end(id, sample, weight.objects, successor_size);
    if (id == latest.id || successor_size)
        latest.frees_to_watch = 0;
    block_counting_watch_free(GET(sample->size), labelled_stacks_read(key).stack);
    live_samples_give(id);
    return was_counted ? (int64_t)weight.bytes : 0;
}
