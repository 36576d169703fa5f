#include "process/schedule.h"

#include "base/numbers.h"
#include "base/settings.h"

#include <stdatomic.h>

#define LOOK_GAP_NS (100 * NS_PER_MS)
#define SLICE_NS (3 * NS_PER_MS)
#define HURRIED_SLICE_NS (6 * NS_PER_MS)

#define DEFAULT_ALLOCATION_INTERVAL_BYTES GIB
#define DEFAULT_ALLOCATION_GAP_NS (10 * NS_PER_SECOND)
#define DEFAULT_INUSE_INTERVAL_BYTES (100 * MIB)

/* A kill may lose 10 s of work, and writing takes time too. */
#define FIRST_CHECKPOINT_NS NS_PER_SECOND
#define CHECKPOINT_GAP_NS (8 * NS_PER_SECOND)
#define CPU_AT_RISK_NS (9500 * NS_PER_MS)

/* A kill may lose a quarter of a heap of 32 MiB or more: 133% of what was saved is the limit. */
#define FIRST_GROWTH_BYTES (28 * MIB)
#define FIRST_RISK_BYTES (30 * MIB)
enum { GROWTH_PERCENT = 122, RISK_PERCENT = 128, PERCENT = 100 };

/* A write of many stacks begins earlier, and is paced by the heap's growth to end before that
 * limit. The time for a stack is generous: too much only ends the write sooner. */
#define EARLY_FIRST_GROWTH_BYTES (24 * MIB)
enum { EARLY_GROWTH_PERCENT = 112, MANY_STACKS = 10000, STACKS_PER_SAMPLE = 2000 };
enum { NS_PER_STACK = 5000, LEAST_SLICES_LEFT = 8 };

/* A program that may vanish loses at most this share of its life and of its CPU time, but its
 * checkpoints take at most the other share of its time. */
#define SHORTEST_GAP_NS (10 * NS_PER_MS)
enum { LOST_SHARE = 8, WRITING_SHARE = 20 };

/* The atomics depend on no order; they are read without the lock, and only have to be whole. */
static struct {
    _Atomic uint64_t allocated, freed;
    int64_t ns;
} last_dump;
static _Atomic uint64_t highest_dumped;
static _Atomic uint64_t begun_live, saved_live; /* at the newest write, and the newest that ended */
static _Atomic uint64_t look_live_bytes = UINT64_MAX;
static _Atomic int64_t look_ns;
static atomic_bool is_silenced;

static struct stack_counters_totals begun_heap;
static int64_t begun_ns, begun_cpu_ns, saved_cpu_ns, begun_samples;
static int64_t started_ns, checkpoint_ns, interval_ns, ended_ns, writing_ns, sliced_ns;
static bool program_may_vanish;

static bool is_continuous(void)
{
    return settings.continuous_interval_ns > 0;
}

static int64_t earlier_of(int64_t one_ns, int64_t other_ns)
{
    return one_ns < other_ns ? one_ns : other_ns;
}

static int64_t checkpoint_gap_ns(int64_t now_ns, int64_t usual_ns)
{
    if (!program_may_vanish)
        return usual_ns;
    size_t gap_ns = size_max((size_t)(now_ns - started_ns) / LOST_SHARE, SHORTEST_GAP_NS);
    return earlier_of(usual_ns, (int64_t)size_max(gap_ns, (size_t)writing_ns * WRITING_SHARE));
}

static void plan_next_look(int64_t now_ns)
{
    int64_t gap_ns = program_may_vanish ? SHORTEST_GAP_NS : LOOK_GAP_NS;
    look_ns = earlier_of(now_ns + gap_ns, earlier_of(checkpoint_ns, interval_ns));
}

void schedule_restart(unsigned kinds, const struct schedule_moment *moment, bool may_vanish)
{
    started_ns = moment->now_ns;
    program_may_vanish = may_vanish;
    is_silenced = false;
    if (kinds & PROFILE_HEAP)
        highest_dumped = 0;
    schedule_note_begin(kinds, false, moment);
    interval_ns = is_continuous() ? started_ns + settings.continuous_interval_ns : INT64_MAX;
    schedule_note_end(kinds, started_ns, 0);
    if (kinds & PROFILE_CPU)
        begun_samples = -1;
    checkpoint_ns = started_ns + checkpoint_gap_ns(started_ns, FIRST_CHECKPOINT_NS);
    plan_next_look(started_ns);
}

void schedule_note_begin(unsigned kinds, bool is_checkpoint, const struct schedule_moment *moment)
{
    begun_ns = moment->now_ns;
    sliced_ns = 0;
    if (kinds & PROFILE_CPU) {
        begun_cpu_ns = moment->cpu_ns;
        begun_samples = is_checkpoint || !is_continuous() ? moment->cpu_samples : 0;
    }
    if (!(kinds & PROFILE_HEAP))
        return;
    begun_heap = moment->heap;
    begun_live = moment->heap.live;
    if (is_checkpoint)
        return;
    last_dump.allocated = moment->heap.allocated;
    last_dump.freed = moment->heap.freed;
    last_dump.ns = INT64_MAX;
    highest_dumped = size_max(highest_dumped, moment->heap.live);
}

/* Time counts from the end, so that slow writes cannot crowd out the program. */
void schedule_note_end(unsigned kinds, int64_t now_ns, int64_t used_cpu_ns)
{
    /* Neither a wait for the CPU nor other threads' work must put off the next checkpoint. */
    writing_ns = earlier_of(now_ns - begun_ns, used_cpu_ns);
    ended_ns = now_ns;
    look_live_bytes = UINT64_MAX;
    if (kinds & PROFILE_CPU)
        saved_cpu_ns = begun_cpu_ns;
    if (kinds & PROFILE_HEAP) {
        saved_live = begun_live;
        last_dump.ns = earlier_of(last_dump.ns, now_ns);
    }
    if (now_ns >= interval_ns && is_continuous())
        interval_ns = now_ns + settings.continuous_interval_ns -
                      (now_ns - interval_ns) % settings.continuous_interval_ns;
    plan_next_look(now_ns);
}

void schedule_set_silent(bool is_silent)
{
    is_silenced = is_silent;
}

/* Signed, because the caller's totals may be older than another thread's dump. */
static int64_t bytes_between(uint64_t earlier_weight, uint64_t later_weight)
{
    return (int64_t)(later_weight - earlier_weight) / WEIGHT_ONE;
}

static bool reached(int64_t amount, int64_t interval)
{
    return interval > 0 && amount >= interval;
}

bool schedule_follows_traffic(void)
{
    return settings.heap_allocation_interval_bytes > 0 ||
           settings.heap_deallocation_interval_bytes > 0;
}

static bool reached_explicit_bytes(struct stack_counters_totals heap)
{
    return reached(bytes_between(last_dump.allocated, heap.allocated),
                   settings.heap_allocation_interval_bytes) ||
           reached(bytes_between(last_dump.freed, heap.freed),
                   settings.heap_deallocation_interval_bytes) ||
           reached(bytes_between(highest_dumped, heap.live), settings.heap_inuse_interval_bytes);
}

/* Continuous mode has one file an interval, and no default trigger. */
static bool reached_default_growth(struct stack_counters_totals heap)
{
    return settings.heap_inuse_interval_bytes == SETTING_UNSET && !is_continuous() &&
           reached(bytes_between(highest_dumped, heap.live), DEFAULT_INUSE_INTERVAL_BYTES);
}

static bool reached_default_traffic(const struct schedule_moment *moment)
{
    return settings.heap_allocation_interval_bytes == SETTING_UNSET && !is_continuous() &&
           reached(bytes_between(last_dump.allocated, moment->heap.allocated),
                   DEFAULT_ALLOCATION_INTERVAL_BYTES) &&
           reached(moment->now_ns - last_dump.ns, DEFAULT_ALLOCATION_GAP_NS);
}

static uint64_t grown_bytes(uint64_t earlier, uint64_t first_bytes, unsigned percent)
{
    return size_max(first_bytes, earlier / WEIGHT_ONE * percent / PERCENT);
}

/* Only a sample can run a slice, so beginning early is no use where samples are few. */
static uint64_t growth_checkpoint_bytes(void)
{
    uint64_t usual_bytes = grown_bytes(begun_live, FIRST_GROWTH_BYTES, GROWTH_PERCENT);
    size_t stacks = stack_counters_index_limit();
    if (stacks < MANY_STACKS)
        return usual_bytes;
    uint64_t early_bytes = grown_bytes(begun_live, EARLY_FIRST_GROWTH_BYTES, EARLY_GROWTH_PERCENT);
    uint64_t interval_bytes = size_max(byte_sampler_interval_bytes(byte_sampler_rate_now()), 1);
    return (usual_bytes - early_bytes) / interval_bytes >= stacks / STACKS_PER_SAMPLE ? early_bytes
                                                                                      : usual_bytes;
}

static bool needs_growth_checkpoint(struct stack_counters_totals heap)
{
    return heap.live / WEIGHT_ONE >= growth_checkpoint_bytes();
}

static uint64_t risky_bytes(void)
{
    return grown_bytes(saved_live, FIRST_RISK_BYTES, RISK_PERCENT);
}

bool schedule_heap_is_at_risk(struct stack_counters_totals heap)
{
    return !is_silenced && heap.live / WEIGHT_ONE >= risky_bytes();
}

int64_t schedule_slice_ns(void)
{
    return stack_counters_read_totals().live / WEIGHT_ONE > look_live_bytes ? HURRIED_SLICE_NS
                                                                            : SLICE_NS;
}

void schedule_note_slice(int64_t now_ns, int64_t slice_ns)
{
    look_ns = now_ns + slice_ns;
    sliced_ns += slice_ns;
    int64_t left_ns = (int64_t)stack_counters_index_limit() * NS_PER_STACK - sliced_ns;
    size_t slices =
        size_max((left_ns > sliced_ns / 2 ? left_ns : sliced_ns / 2) / slice_ns, LEAST_SLICES_LEFT);
    uint64_t bytes = stack_counters_read_totals().live / WEIGHT_ONE;
    uint64_t limit_bytes = size_min(risky_bytes(), growth_checkpoint_bytes());
    look_live_bytes = bytes + (limit_bytes - size_min(limit_bytes, bytes)) / slices;
}

bool schedule_cannot_wait(unsigned running, const struct schedule_moment *moment)
{
    if ((running & PROFILE_CPU) && moment->cpu_ns - saved_cpu_ns >= CPU_AT_RISK_NS)
        return true;
    return (running & PROFILE_HEAP) &&
           (schedule_heap_is_at_risk(moment->heap) || reached_explicit_bytes(moment->heap));
}

bool schedule_wants_look(int64_t now_ns, const struct stack_counters_totals *heap)
{
    if (is_silenced)
        return false;
    return now_ns >= look_ns ||
           (heap && (heap->live / WEIGHT_ONE > look_live_bytes || reached_explicit_bytes(*heap) ||
                     reached_default_growth(*heap) || needs_growth_checkpoint(*heap) ||
                     schedule_heap_is_at_risk(*heap)));
}

/* It may have waited for most of its life. */
static bool has_much_to_lose(const struct schedule_moment *moment)
{
    int64_t unsaved_ns = moment->cpu_ns - begun_cpu_ns;
    return program_may_vanish && unsaved_ns >= SHORTEST_GAP_NS &&
           unsaved_ns >= moment->cpu_ns / LOST_SHARE &&
           moment->now_ns - ended_ns >= writing_ns * WRITING_SHARE;
}

static unsigned take_checkpoints(unsigned running, const struct schedule_moment *moment)
{
    bool is_time = moment->now_ns >= checkpoint_ns || has_much_to_lose(moment);
    if (is_time)
        checkpoint_ns = moment->now_ns + checkpoint_gap_ns(moment->now_ns, CHECKPOINT_GAP_NS);
    bool cpu_is_due = (is_time || moment->cpu_ns - begun_cpu_ns >= CHECKPOINT_GAP_NS) &&
                      moment->cpu_samples != begun_samples;
    bool heap_has_changed =
        moment->heap.allocated != begun_heap.allocated || moment->heap.freed != begun_heap.freed;
    bool heap_is_due = (is_time && heap_has_changed) || needs_growth_checkpoint(moment->heap);
    return running & ((cpu_is_due ? PROFILE_CPU : 0) | (heap_is_due ? PROFILE_HEAP : 0));
}

static struct due take_due(unsigned running, const struct schedule_moment *moment)
{
    if (moment->now_ns >= interval_ns) {
        checkpoint_ns = moment->now_ns + checkpoint_gap_ns(moment->now_ns, CHECKPOINT_GAP_NS);
        return (struct due){running, DUE_INTERVAL};
    }
    if (running & PROFILE_HEAP) {
        if (reached_explicit_bytes(moment->heap) ||
            reached(moment->now_ns - last_dump.ns, settings.heap_time_interval_ns))
            return (struct due){PROFILE_HEAP, DUE_EXPLICIT_TRIGGER};
        if (reached_default_growth(moment->heap) || reached_default_traffic(moment))
            return (struct due){PROFILE_HEAP, DUE_DEFAULT_TRIGGER};
    }
    return (struct due){take_checkpoints(running, moment), DUE_CHECKPOINT};
}

struct due schedule_take_due(unsigned running, const struct schedule_moment *moment)
{
    if (is_silenced)
        return (struct due){0};
    struct due due = take_due(running, moment);
    plan_next_look(moment->now_ns);
    return due;
}
