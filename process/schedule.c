#include "process/schedule.h"

#include "base/numbers.h"
#include "base/os/os.h"
#include "base/settings.h"

#include <stdatomic.h>

#define LOOK_GAP_NS (100 * NS_PER_MS)

/* A handler may leave an exec in a way that no wrapper sees, as by a C++ throw. */
#define LONGEST_SILENCE_NS NS_PER_SECOND

#define DEFAULT_ALLOCATION_INTERVAL_BYTES GIB
#define DEFAULT_ALLOCATION_GAP_NS (10 * NS_PER_SECOND)
#define DEFAULT_INUSE_INTERVAL_BYTES (100 * MIB)

/* A kill may lose 10 s of work, and writing takes time too. */
#define FIRST_CHECKPOINT_NS NS_PER_SECOND
#define CHECKPOINT_GAP_NS (8 * NS_PER_SECOND)
#define CPU_AT_RISK_NS (9500 * NS_PER_MS)
#define SHORTEST_CPU_GAP_NS NS_PER_SECOND

/* A kill may lose a quarter of a heap of 32 MiB or more: 133% of what was saved is the limit. */
#define FIRST_GROWTH_BYTES (28 * MIB)
#define FIRST_RISK_BYTES (30 * MIB)
enum { GROWTH_PERCENT = 122, RISK_PERCENT = 128, PERCENT = 100 };

/* Dumps that begin ahead of that limit take at most this share of the time. */
enum { GROWTH_WRITING_SHARE = 100 };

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
static _Atomic int64_t look_ns, earliest_growth_checkpoint_ns;
static _Atomic int64_t silent_until_ns;

static struct stack_counters_totals begun_heap;
static int64_t begun_cpu_ns, saved_cpu_ns, begun_samples;
static int64_t started_ns, checkpoint_ns, interval_ns, ended_ns;

/* The newest write of each kind. */
static struct write {
    bool is_checkpoint;
    int64_t begun_ns;
    int64_t process_cpu_ns; /* that went by until it ended, in all threads */
    int64_t took_ns;
} cpu_write, heap_write;
static bool program_may_vanish;

static bool is_continuous(void)
{
    return settings.continuous_interval_ns > 0;
}

static int64_t earlier_of(int64_t one_ns, int64_t other_ns)
{
    return one_ns < other_ns ? one_ns : other_ns;
}

static struct write *write_of(enum profile_kind kind)
{
    return kind == PROFILE_CPU ? &cpu_write : &heap_write;
}

static int64_t writing_ns(void)
{
    return cpu_write.took_ns + heap_write.took_ns;
}

static int64_t checkpoint_gap_ns(int64_t now_ns, int64_t usual_ns)
{
    if (!program_may_vanish)
        return usual_ns;
    size_t gap_ns = size_max((size_t)(now_ns - started_ns) / LOST_SHARE, SHORTEST_GAP_NS);
    return earlier_of(usual_ns, (int64_t)size_max(gap_ns, (size_t)writing_ns() * WRITING_SHARE));
}

static void plan_next_look(int64_t now_ns)
{
    int64_t gap_ns = program_may_vanish ? SHORTEST_GAP_NS : LOOK_GAP_NS;
    look_ns = earlier_of(now_ns + gap_ns, earlier_of(checkpoint_ns, interval_ns));
}

static void pass_interval(int64_t now_ns)
{
    if (now_ns >= interval_ns && is_continuous())
        interval_ns = now_ns + settings.continuous_interval_ns -
                      (now_ns - interval_ns) % settings.continuous_interval_ns;
}

void schedule_restart(enum profile_kind kind, const struct schedule_moment *moment, bool may_vanish)
{
    started_ns = moment->now_ns;
    program_may_vanish = may_vanish;
    silent_until_ns = 0;
    if (kind == PROFILE_HEAP)
        highest_dumped = 0;
    schedule_note_begin(kind, false, moment);
    interval_ns = is_continuous() ? started_ns + settings.continuous_interval_ns : INT64_MAX;
    schedule_note_end(kind, started_ns, 0);
    if (kind == PROFILE_CPU)
        begun_samples = -1;
    checkpoint_ns = started_ns + checkpoint_gap_ns(started_ns, FIRST_CHECKPOINT_NS);
    plan_next_look(started_ns);
}

void schedule_note_begin(enum profile_kind kind, bool is_checkpoint,
                         const struct schedule_moment *moment)
{
    write_of(kind)->begun_ns = moment->now_ns;
    write_of(kind)->is_checkpoint = is_checkpoint;
    if (kind == PROFILE_CPU) {
        begun_cpu_ns = moment->cpu_ns;
        begun_samples = is_checkpoint || !is_continuous() ? moment->cpu_samples : 0;
        return;
    }
    earliest_growth_checkpoint_ns = INT64_MAX;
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
void schedule_note_end(enum profile_kind kind, int64_t now_ns, int64_t used_cpu_ns)
{
    struct write *write = write_of(kind);
    write->process_cpu_ns = used_cpu_ns;
    /* Neither a wait for the CPU nor other threads' work must put off the next checkpoint. */
    write->took_ns = earlier_of(now_ns - write->begun_ns, used_cpu_ns);
    ended_ns = now_ns;
    if (kind == PROFILE_CPU) {
        saved_cpu_ns = begun_cpu_ns;
    } else {
        earliest_growth_checkpoint_ns = now_ns + write->took_ns * GROWTH_WRITING_SHARE;
        saved_live = begun_live;
        last_dump.ns = earlier_of(last_dump.ns, now_ns);
    }
    if (!write->is_checkpoint)
        pass_interval(now_ns);
    plan_next_look(now_ns);
}

void schedule_note_dumped(uint64_t live_weight)
{
    begun_live = size_min(begun_live, live_weight);
    saved_live = size_min(saved_live, live_weight);
}

void schedule_note_live_checkpoint(struct stack_counters_totals heap)
{
    begun_live = heap.live;
    saved_live = heap.live;
}

void schedule_set_silent(bool is_silent)
{
    silent_until_ns = is_silent ? os_clock_ns(CLOCK_MONOTONIC) + LONGEST_SILENCE_NS : 0;
}

bool schedule_is_silent(void)
{
    int64_t until_ns = silent_until_ns;
    return until_ns && os_clock_ns(CLOCK_MONOTONIC) < until_ns;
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

static bool needs_growth_checkpoint(struct stack_counters_totals heap, int64_t now_ns)
{
    return now_ns >= earliest_growth_checkpoint_ns &&
           heap.live / WEIGHT_ONE >= grown_bytes(begun_live, FIRST_GROWTH_BYTES, GROWTH_PERCENT);
}

bool schedule_heap_is_at_risk(struct stack_counters_totals heap)
{
    return !schedule_is_silent() &&
           heap.live / WEIGHT_ONE >= grown_bytes(saved_live, FIRST_RISK_BYTES, RISK_PERCENT);
}

void schedule_note_slice(int64_t now_ns)
{
    look_ns = now_ns + SCHEDULE_SLICE_NS;
}

unsigned schedule_cannot_wait(const struct schedule_moment *moment, bool heap_is_slow)
{
    bool heap_is_due =
        schedule_heap_is_at_risk(moment->heap) || reached_default_growth(moment->heap);
    return (moment->cpu_ns - saved_cpu_ns >= CPU_AT_RISK_NS ? PROFILE_CPU : 0) |
           (reached_explicit_bytes(moment->heap) || (heap_is_due && !heap_is_slow) ? PROFILE_HEAP
                                                                                   : 0);
}

bool schedule_wants_look(int64_t now_ns, const struct stack_counters_totals *heap)
{
    if (schedule_is_silent())
        return false;
    if (now_ns >= look_ns || !heap)
        return now_ns >= look_ns;
    return reached_explicit_bytes(*heap) || schedule_heap_is_at_risk(*heap) ||
           reached_default_growth(*heap) || needs_growth_checkpoint(*heap, now_ns);
}

/* It may have waited for most of its life. */
static bool has_much_to_lose(const struct schedule_moment *moment)
{
    int64_t unsaved_ns = moment->cpu_ns - begun_cpu_ns;
    return program_may_vanish && unsaved_ns >= SHORTEST_GAP_NS &&
           unsaved_ns >= moment->cpu_ns / LOST_SHARE &&
           moment->now_ns - ended_ns >= writing_ns() * WRITING_SHARE;
}

/* A large profile begins early enough to end in slices, even if it takes twice as long again. */
static int64_t cpu_gap_ns(void)
{
    int64_t gap_ns = earlier_of(CHECKPOINT_GAP_NS, CPU_AT_RISK_NS - 2 * cpu_write.process_cpu_ns);
    return gap_ns > SHORTEST_CPU_GAP_NS ? gap_ns : SHORTEST_CPU_GAP_NS;
}

static unsigned take_checkpoints(unsigned running, const struct schedule_moment *moment)
{
    bool is_time = moment->now_ns >= checkpoint_ns || has_much_to_lose(moment);
    if (is_time)
        checkpoint_ns = moment->now_ns + checkpoint_gap_ns(moment->now_ns, CHECKPOINT_GAP_NS);
    bool cpu_is_due = (is_time || moment->cpu_ns - begun_cpu_ns >= cpu_gap_ns()) &&
                      moment->cpu_samples != begun_samples;
    bool heap_has_changed =
        moment->heap.allocated != begun_heap.allocated || moment->heap.freed != begun_heap.freed;
    bool heap_is_due =
        (is_time && heap_has_changed) || needs_growth_checkpoint(moment->heap, moment->now_ns);
    return running & ((cpu_is_due ? PROFILE_CPU : 0) | (heap_is_due ? PROFILE_HEAP : 0));
}

static struct due take_due(unsigned running, unsigned pending, const struct schedule_moment *moment)
{
    running &= ~pending;
    if (moment->now_ns >= interval_ns && !pending) {
        pass_interval(moment->now_ns);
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

struct due schedule_take_due(unsigned running, unsigned pending,
                             const struct schedule_moment *moment)
{
    if (schedule_is_silent())
        return (struct due){0};
    struct due due = take_due(running, pending, moment);
    plan_next_look(moment->now_ns);
    return due;
}
