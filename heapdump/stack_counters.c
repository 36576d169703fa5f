#include "heapdump/stack_counters.h"

#include "base/arch/arch.h"
#include "base/compiler.h"
#include "base/hash.h"
#include "base/numbers.h"
#include "base/os/os.h"
#include "base/own_memory.h"
#include "base/own_table.h"
#include "base/side_task.h"

#include <sched.h>
#include <stdatomic.h>

/* These pair with each other. A dump reads an entry while threads write it, and must see their
 * writes in order: the stack before any count, and a block allocated before it is in use. */
#define LOAD(variable) atomic_load_explicit(&(variable), memory_order_acquire)
#define STORE(variable, value) atomic_store_explicit(&(variable), value, memory_order_release)
#define ADD(variable, value) atomic_fetch_add_explicit(&(variable), value, memory_order_acq_rel)

enum {
    NO_ENTRY,
    OVERFLOW_ENTRY,
    FIRST_ENTRY,
    ENTRY_LIMIT = FIRST_ENTRY + STACK_COUNTERS_MAX_STACKS,
    LAST_GENERATION = STACK_COUNTERS_LAST_GENERATION,
    SHARD_COUNT = 32,
    /* An estimate of more samples than this is within 6% or so. */
    ROUGH_PEAK_SAMPLES = 256,
    WHOLE_BITS = 64 - WEIGHT_FRACTION_BITS,
};

/* A writer that a signal handler jumped out of never leaves. */
#define WRITER_PATIENCE_NS NS_PER_SECOND

typedef _Atomic uint64_t counter;

struct entry {
    _Alignas(CACHE_LINE_BYTES) counter live_objects;
    counter live_bytes;
    counter bytes_at_peak, peak_version;
    counter widest_gap_bytes;
    atomic_uint alloc_bytes_wraps;
    _Atomic stack_key key;
    struct waste_sizes sizes;
};

/* What the child of a fork counts from zero. It has a table of its own, by the entry's index, so
 * that the child can drop all of it at once. */
struct traffic {
    _Alignas(CACHE_LINE_BYTES) counter alloc_objects;
    counter alloc_bytes;
    struct waste_counters waste;
};

/* Many stacks are the CPU profiler's and never allocate, so ids point to dense entries. */
static struct own_table entries, traffic_table, index_of_stack, index_of_labelled;
static atomic_uint entries_used;
/* A key below this may have been counted as overflow while its index had no memory. */
static counter unindexed_limit;
static atomic_uint open_generation;
static uint32_t last_generation;
static atomic_bool has_wrapped;
/* An entry with a lower peak_version has not changed since the fork. */
static uint64_t fork_version;

/* Every sample writes the first cache line. A heap that has stopped growing only reads the second.
 */
static struct {
    _Alignas(CACHE_LINE_BYTES) counter allocated;
    counter freed;
    _Alignas(CACHE_LINE_BYTES) counter peak;
    counter peak_version;
    counter widest_gap_bytes;
} totals;

/* What the last reset took, until the dump that shows it is safe. */
static struct taken {
    uint64_t peak, samples;
    size_t row_count;
    struct taken_row {
        struct sample_weight allocated;
        uint64_t wraps, bytes_at_peak;
        struct waste waste;
    } * rows; /* by index */
} taken;

static stack_counters_live_limit *_Atomic live_limit;

/* Counters sharded by thread, so that threads rarely write to the same cache line. */
static struct shard {
    _Alignas(CACHE_LINE_BYTES) atomic_int writers;
    counter samples;
} shards[SHARD_COUNT];

static struct shard *own_shard(void)
{
    static atomic_uint shards_taken;
    static _Thread_local struct shard *shard;
    if (UNLIKELY(!shard))
        shard = &shards[atomic_fetch_add_explicit(&shards_taken, 1, memory_order_relaxed) %
                        SHARD_COUNT];
    return shard;
}

static void reset_sample_count(void)
{
    for (struct shard *shard = shards; shard < shards + SHARD_COUNT; shard++)
        STORE(shard->samples, 0);
}

static size_t entry_count(void)
{
    /* Pairs with each increase, and so the entries below are mapped. */
    return atomic_load_explicit(&entries_used, memory_order_acquire);
}

static struct entry *entry_at(size_t index)
{
    return own_table_at(&entries, (uint32_t)index, sizeof(struct entry));
}

static struct traffic *traffic_at(size_t index)
{
    return own_table_at(&traffic_table, (uint32_t)index, sizeof(struct traffic));
}

/* As own_table_add, for both tables. */
static unsigned take_index(void)
{
    unsigned index = entries_used;
    while (index < ENTRY_LIMIT && own_table_reach(&entries, index, sizeof(struct entry)) &&
           own_table_reach(&traffic_table, index, sizeof(struct traffic))) {
        if (atomic_compare_exchange_weak(&entries_used, &index, index + 1))
            return index;
    }
    return NO_ENTRY;
}

static bool add_overflow_entry(void)
{
    struct entry *entry = own_table_reach(&entries, OVERFLOW_ENTRY, sizeof *entry);
    if (!entry || !own_table_reach(&traffic_table, OVERFLOW_ENTRY, sizeof(struct traffic)))
        return false;
    STORE(entry->key, STACK_OVERFLOW_ID);
    STORE(entries_used, FIRST_ENTRY);
    return true;
}

static void await_writers(void)
{
    int64_t deadline_ns = os_clock_ns(CLOCK_MONOTONIC) + WRITER_PATIENCE_NS;
    for (struct shard *shard = shards; shard < shards + SHARD_COUNT; shard++) {
        /* Pairs with enter and leave. */
        while (atomic_load(&shard->writers) > 0) {
            if (os_clock_ns(CLOCK_MONOTONIC) < deadline_ns)
                sched_yield();
            else
                STORE(shard->writers, 0);
        }
    }
}

void stack_counters_limit_peak(stack_counters_live_limit *limit)
{
    live_limit = limit;
}

/* The highest of many rough estimates is far too high, unless each is held to what is possible. */
static uint64_t limited(uint64_t live)
{
    if (live / WEIGHT_ONE / ROUGH_PEAK_SAMPLES >= LOAD(totals.widest_gap_bytes))
        return live;
    stack_counters_live_limit *limit = live_limit;
    return limit ? size_min(live, limit() * WEIGHT_ONE) : live;
}

uint64_t stack_counters_peak_bytes(void)
{
    return LOAD(totals.peak) / WEIGHT_ONE;
}

/* Reading the limit costs more than the rest of a sample, and a large buffer that grows by small
 * steps is sampled at each. So while the estimate barely moves, the limit moves with it. */
static uint64_t limited_as_before(uint64_t live)
{
    enum { MOST_REUSES = 64, MOVE_ONE_IN = 256 };
    static _Thread_local struct {
        uint64_t live, limited;
        unsigned reuses_left;
    } last;
    uint64_t move = live > last.live ? live - last.live : last.live - live;
    if (last.reuses_left && move < last.limited / MOVE_ONE_IN) {
        last.reuses_left--;
        return last.limited + live - last.live;
    }
    last.live = live;
    last.limited = limited(live);
    last.reuses_left = MOST_REUSES;
    return last.limited;
}

static void reset_peak(void)
{
    STORE(totals.peak, limited(stack_counters_read_totals().live));
    ADD(totals.peak_version, 1);
}

bool stack_counters_open(void)
{
    if (!entry_count() && !add_overflow_entry())
        return false;
    await_writers();
    for (size_t index = OVERFLOW_ENTRY; index < entry_count(); index++) {
        struct entry *entry = entry_at(index);
        struct traffic *traffic = traffic_at(index);
        STORE(traffic->alloc_objects, 0);
        STORE(traffic->alloc_bytes, 0);
        STORE(entry->alloc_bytes_wraps, 0);
        STORE(entry->live_objects, 0);
        STORE(entry->live_bytes, 0);
        STORE(entry->widest_gap_bytes, 0);
        waste_clear(&traffic->waste, &entry->sizes);
    }
    STORE(totals.widest_gap_bytes, 0);
    STORE(totals.allocated, 0);
    STORE(totals.freed, 0);
    reset_sample_count();
    reset_peak();
    last_generation = last_generation % LAST_GENERATION + 1;
    /* Pairs with enter. */
    atomic_store(&open_generation, last_generation);
    return true;
}

void stack_counters_close(void)
{
    /* Pairs with enter: a writer either sees this, or is seen by await_writers. */
    atomic_store(&open_generation, STACK_COUNTERS_CLOSED);
}

static void leave(struct shard *shard)
{
    /* Pairs with await_writers. */
    atomic_fetch_sub_explicit(&shard->writers, 1, memory_order_release);
}

/* Keeps the next run from starting under a writer. */
static bool enter(struct shard *shard, uint32_t generation)
{
    if (generation == STACK_COUNTERS_CLOSED)
        return false;
    /* Both pair with stack_counters_close, await_writers and stack_counters_open. */
    atomic_fetch_add(&shard->writers, 1);
    if (atomic_load(&open_generation) == generation)
        return true;
    leave(shard);
    return false;
}

/* Whether the value is the new highest. */
static bool raise_to(counter *highest, uint64_t value)
{
    uint64_t seen = LOAD(*highest);
    while (value > seen) {
        if (atomic_compare_exchange_weak_explicit(highest, &seen, value, memory_order_relaxed,
                                                  memory_order_relaxed))
            return true;
    }
    return false;
}

static struct own_table *index_for(stack_key key)
{
    return key < STACK_ID_LIMIT ? &index_of_stack : &index_of_labelled;
}

static unsigned index_of(stack_key key)
{
    atomic_uint *slot = own_table_find(index_for(key), key % STACK_ID_LIMIT, sizeof *slot);
    return slot ? LOAD(*slot) : NO_ENTRY;
}

/* A stack keeps the entry that it first got, since its blocks will be subtracted there. */
static unsigned add_entry(stack_key key)
{
    atomic_uint *slot = own_table_reach(index_for(key), key % STACK_ID_LIMIT, sizeof *slot);
    if (!slot) {
        raise_to(&unindexed_limit, key + 1);
        return OVERFLOW_ENTRY;
    }
    unsigned fresh = NO_ENTRY, present = NO_ENTRY;
    if (key != STACK_OVERFLOW_ID && key >= LOAD(unindexed_limit))
        fresh = take_index();
    if (fresh)
        STORE(entry_at(fresh)->key, key);
    else
        fresh = OVERFLOW_ENTRY;
    /* The loser of a race leaves an empty entry behind, which no walk shows. Pairs with index_of.
     */
    return atomic_compare_exchange_strong(slot, &present, fresh) ? fresh : present;
}

/* Another core may hold either line. This fetches both at once, and spares a second trip for the
 * one that is read before it is written. */
static void prefetch_for_change(const struct entry *entry)
{
    arch_prefetch_for_write(entry);
    arch_prefetch_for_write(&totals.allocated);
}

static void save_bytes_at_peak(struct entry *entry)
{
    uint64_t seen = LOAD(entry->peak_version), version = LOAD(totals.peak_version);
    if (seen >= version)
        return;
    uint64_t saved = LOAD(entry->bytes_at_peak), live = LOAD(entry->live_bytes);
    /* Exchanges, so that a thread that slept here cannot overwrite what a later one saved. They
     * pair with each other: `live` is read before any thread that finds the version seen goes on.
     */
    if (atomic_compare_exchange_strong(&entry->peak_version, &seen, version))
        atomic_compare_exchange_strong(&entry->bytes_at_peak, &saved, live);
}

/* Other threads' frees may overtake a stale sum of allocations. */
static uint64_t live_weight(uint64_t allocated, uint64_t freed)
{
    return (int64_t)(allocated - freed) > 0 ? allocated - freed : 0;
}

static void add_allocated(struct entry *entry, struct traffic *traffic, struct sample_weight weight)
{
    ADD(traffic->alloc_objects, weight.objects);
    if (ADD(traffic->alloc_bytes, weight.bytes) + weight.bytes < weight.bytes) {
        has_wrapped = true;
        ADD(entry->alloc_bytes_wraps, 1);
    }
}

uint32_t stack_counters_add(stack_key key, struct sample_weight weight)
{
    uint32_t generation = LOAD(open_generation);
    struct shard *shard = own_shard();
    if (!enter(shard, generation))
        return STACK_COUNTERS_CLOSED;
    unsigned index = index_of(key) ?: add_entry(key);
    struct entry *entry = entry_at(index);
    struct traffic *traffic = traffic_at(index);
    arch_prefetch_for_write(traffic);
    prefetch_for_change(entry);
    save_bytes_at_peak(entry);
    uint64_t gap_bytes = byte_sampler_gap_bytes(weight);
    if (raise_to(&entry->widest_gap_bytes, gap_bytes))
        raise_to(&totals.widest_gap_bytes, gap_bytes);
    add_allocated(entry, traffic, weight);
    ADD(entry->live_objects, weight.objects);
    ADD(entry->live_bytes, weight.bytes);
    uint64_t allocated = ADD(totals.allocated, weight.bytes) + weight.bytes;
    uint64_t live = live_weight(allocated, LOAD(totals.freed));
    if (live > LOAD(totals.peak) && raise_to(&totals.peak, limited_as_before(live)))
        ADD(totals.peak_version, 1);
    ADD(shard->samples, 1);
    leave(shard);
    return generation;
}

uint32_t stack_counters_index(stack_key key)
{
    return index_of(key) ?: OVERFLOW_ENTRY;
}

uint32_t stack_counters_index_limit(void)
{
    return entry_count();
}

struct waste_counters *stack_counters_waste(stack_key key)
{
    return &traffic_at(stack_counters_index(key))->waste;
}

struct waste_sizes *stack_counters_sizes(stack_key key)
{
    return &entry_at(stack_counters_index(key))->sizes;
}

uint32_t stack_counters_generation(void)
{
    return LOAD(open_generation);
}

bool stack_counters_remove(stack_key key, struct sample_weight weight, uint32_t generation)
{
    struct shard *shard = own_shard();
    if (!enter(shard, generation))
        return false;
    struct entry *entry = entry_at(stack_counters_index(key));
    prefetch_for_change(entry);
    /* Generations come round again, so a very old block may pass for one of this run. */
    bool counted =
        LOAD(entry->live_objects) >= weight.objects && LOAD(entry->live_bytes) >= weight.bytes;
    if (counted) {
        save_bytes_at_peak(entry);
        ADD(entry->live_objects, -weight.objects);
        ADD(entry->live_bytes, -weight.bytes);
        ADD(totals.freed, weight.bytes);
    }
    leave(shard);
    return counted;
}

struct stack_counters_totals stack_counters_read_totals(void)
{
    /* In this order, so that a delay between the loads cannot inflate `live`. */
    uint64_t allocated = LOAD(totals.allocated);
    uint64_t freed = LOAD(totals.freed);
    return (struct stack_counters_totals){allocated, freed, live_weight(allocated, freed)};
}

uint64_t stack_counters_sample_count(void)
{
    uint64_t samples = 0;
    for (struct shard *shard = shards; shard < shards + SHARD_COUNT; shard++)
        samples += LOAD(shard->samples);
    return samples;
}

int64_t stack_counters_round(uint64_t weight, stack_id stack)
{
    uint64_t threshold = stack * HASH_GOLDEN_STEP >> WHOLE_BITS;
    return (int64_t)(weight >> WEIGHT_FRACTION_BITS) + (weight % WEIGHT_ONE > threshold);
}

static struct stack_counters_row read_row(size_t index, bool resets)
{
    struct entry *entry = entry_at(index);
    /* Live values first: a block that is in use has then been counted as allocated too. */
    struct sample_weight live = {LOAD(entry->live_objects), LOAD(entry->live_bytes)};
    bool changed_since_peak = LOAD(entry->peak_version) >= LOAD(totals.peak_version);
    uint64_t at_peak = changed_since_peak ? LOAD(entry->bytes_at_peak) : live.bytes;
    /* Even to read a dropped page would cost a fault. */
    static struct traffic none;
    struct traffic *traffic = LOAD(entry->peak_version) < fork_version ? &none : traffic_at(index);
    uint64_t objects = LOAD(traffic->alloc_objects), bytes = LOAD(traffic->alloc_bytes);
    uint32_t wraps = LOAD(entry->alloc_bytes_wraps);
    /* The exchanges pair with ADD. */
    if (resets && (objects || bytes || wraps)) {
        objects = atomic_exchange(&traffic->alloc_objects, 0);
        bytes = atomic_exchange(&traffic->alloc_bytes, 0);
        wraps = atomic_exchange(&entry->alloc_bytes_wraps, 0);
    }
    struct waste waste = waste_read(&traffic->waste, &entry->sizes, resets);
    if (resets && index < taken.row_count)
        taken.rows[index] = (struct taken_row){{objects, bytes}, wraps, at_peak, waste};
    struct labelled_stack pair = labelled_stacks_read(LOAD(entry->key));
    stack_id stack = pair.stack;
    return (struct stack_counters_row){
        .stack = stack,
        .labels = pair.labels,
        .index = index,
        .waste = waste,
        .alloc_objects = stack_counters_round(objects, stack),
        .alloc_bytes =
            (int64_t)((uint64_t)wraps << WHOLE_BITS) + stack_counters_round(bytes, stack),
        .inuse_objects = stack_counters_round(live.objects, stack),
        .inuse_bytes = stack_counters_round(live.bytes, stack),
        .peak_bytes = stack_counters_round(at_peak, stack),
        .live = live,
        .widest_gap_bytes = LOAD(entry->widest_gap_bytes),
    };
}

static void walk(stack_counters_visitor *visit, void *context, bool resets)
{
    enum { ROWS_BETWEEN_YIELDS = 64 };
    size_t count = resets && taken.rows ? taken.row_count : entry_count();
    for (size_t index = OVERFLOW_ENTRY; index < count; index++) {
        struct stack_counters_row row = read_row(index, resets);
        if (visit && (row.alloc_objects | row.alloc_bytes | row.inuse_objects | row.inuse_bytes |
                      row.peak_bytes | (int64_t)waste_freed_objects(&row.waste)))
            visit(&row, context);
        if (visit && index % ROWS_BETWEEN_YIELDS == 0)
            side_task_yield_if_due();
    }
}

void stack_counters_each(stack_counters_visitor *visit, void *context)
{
    walk(visit, context, false);
}

void stack_counters_each_and_reset(stack_counters_visitor *visit, void *context)
{
    taken.samples = stack_counters_sample_count();
    reset_sample_count();
    size_t count = entry_count();
    taken.rows = own_memory_map(count * sizeof *taken.rows);
    taken.row_count = taken.rows ? count : 0;
    walk(visit, context, true);
    taken.peak = LOAD(totals.peak);
    reset_peak();
}

static void give_back_taken(void)
{
    bool had_peak = raise_to(&totals.peak, taken.peak);
    uint64_t version = ADD(totals.peak_version, had_peak) + had_peak;
    for (size_t index = OVERFLOW_ENTRY, count = entry_count(); index < count; index++) {
        struct entry *entry = entry_at(index);
        struct taken_row row = index < taken.row_count ? taken.rows[index] : (struct taken_row){0};
        add_allocated(entry, traffic_at(index), row.allocated);
        ADD(entry->alloc_bytes_wraps, row.wraps);
        for (enum waste_sum sum = 0; sum < WASTE_SUMS; sum++)
            waste_add(&traffic_at(index)->waste, sum, row.waste.sums[sum]);
        if (had_peak && raise_to(&entry->peak_version, version))
            STORE(entry->bytes_at_peak, row.bytes_at_peak);
    }
    ADD(own_shard()->samples, taken.samples);
}

void stack_counters_end_reset(bool is_undone)
{
    if (is_undone && taken.rows)
        give_back_taken();
    struct taken_row *rows = taken.rows;
    taken = (struct taken){0};
    own_memory_unmap(rows);
}

void stack_counters_each_live(void (*visit)(uint32_t index, uint64_t bytes, void *context),
                              void *context)
{
    for (size_t index = OVERFLOW_ENTRY, count = entry_count(); index < count; index++) {
        uint64_t weight = LOAD(entry_at(index)->live_bytes);
        if (weight)
            visit(index, weight / WEIGHT_ONE, context);
    }
}

struct stack_counters_row stack_counters_read_row(uint32_t index)
{
    return read_row(index, false);
}

void stack_counters_after_fork_in_child(void)
{
    if (!entry_count())
        return;
    stack_counters_end_reset(false);
    for (struct shard *shard = shards; shard < shards + SHARD_COUNT; shard++)
        STORE(shard->writers, 0);
    if (has_wrapped || !own_table_clear(&traffic_table, sizeof(struct traffic)))
        walk(NULL, NULL, true);
    reset_sample_count();
    reset_peak();
    fork_version = LOAD(totals.peak_version);
}
