#include "heapdump/triggers.h"

#include "base/numbers.h"
#include "base/settings.h"

#include <stdatomic.h>

#define DEFAULT_ALLOCATION_INTERVAL_BYTES GIB
#define DEFAULT_ALLOCATION_GAP_NS (10 * NS_PER_SECOND)
#define DEFAULT_INUSE_INTERVAL_BYTES (100 * MIB)
/* The work that a kill may lose; checkpoints come a little sooner, as writing takes time. */
#define MAX_UNSAVED_NS (10 * NS_PER_SECOND)
#define CHECKPOINT_GAP_NS (8 * NS_PER_SECOND)
/* A program that is killed young leaves something too. */
#define FIRST_CHECKPOINT_NS NS_PER_SECOND
#define END_SILENCE_NS (5 * NS_PER_SECOND)

struct moment {
    _Atomic uint64_t allocated, freed;
    _Atomic int64_t ns;
};

/* Nothing depends on the order of these; they are atomic only to be read whole. */
static struct moment last_dump, last_save;
static _Atomic uint64_t highest_dumped;
static _Atomic int64_t silent_until_ns;

static void remember(struct moment *moment, struct stack_counters_totals totals, int64_t now_ns)
{
    moment->allocated = totals.allocated;
    moment->freed = totals.freed;
    moment->ns = now_ns;
}

void triggers_restart(struct stack_counters_totals totals, int64_t now_ns)
{
    highest_dumped = 0;
    silent_until_ns = 0;
    triggers_note_dump(totals, now_ns);
    last_save.ns = now_ns + FIRST_CHECKPOINT_NS - CHECKPOINT_GAP_NS;
}

void triggers_note_dump(struct stack_counters_totals totals, int64_t now_ns)
{
    remember(&last_dump, totals, now_ns);
    remember(&last_save, totals, now_ns);
    highest_dumped = size_max(highest_dumped, totals.live);
}

void triggers_note_checkpoint(struct stack_counters_totals totals, int64_t now_ns)
{
    remember(&last_save, totals, now_ns);
}

void triggers_note_end(int64_t now_ns)
{
    silent_until_ns = now_ns + END_SILENCE_NS;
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

bool triggers_follow_traffic(void)
{
    return settings.heap_allocation_interval_bytes > 0 ||
           settings.heap_deallocation_interval_bytes > 0;
}

enum trigger triggers_due(struct stack_counters_totals totals, int64_t now_ns)
{
    if (now_ns < silent_until_ns)
        return TRIGGER_NONE;
    int64_t allocated_bytes = bytes_between(last_dump.allocated, totals.allocated);
    int64_t freed_bytes = bytes_between(last_dump.freed, totals.freed);
    int64_t grown_bytes = bytes_between(highest_dumped, totals.live);
    int64_t elapsed_ns = now_ns - last_dump.ns;
    if (reached(allocated_bytes, settings.heap_allocation_interval_bytes) ||
        reached(freed_bytes, settings.heap_deallocation_interval_bytes) ||
        reached(grown_bytes, settings.heap_inuse_interval_bytes) ||
        reached(elapsed_ns, settings.heap_time_interval_ns))
        return TRIGGER_EXPLICIT;

    bool allocated_much = settings.heap_allocation_interval_bytes == SETTING_UNSET &&
                          reached(allocated_bytes, DEFAULT_ALLOCATION_INTERVAL_BYTES) &&
                          reached(elapsed_ns, DEFAULT_ALLOCATION_GAP_NS);
    bool grew_much = settings.heap_inuse_interval_bytes == SETTING_UNSET &&
                     reached(grown_bytes, DEFAULT_INUSE_INTERVAL_BYTES);
    if (allocated_much || grew_much)
        return TRIGGER_DEFAULT;

    bool unsaved = totals.allocated != last_save.allocated || totals.freed != last_save.freed;
    bool saved_often =
        settings.continuous_interval_ns > 0 && settings.continuous_interval_ns <= MAX_UNSAVED_NS;
    return unsaved && !saved_often && reached(now_ns - last_save.ns, CHECKPOINT_GAP_NS)
               ? TRIGGER_CHECKPOINT
               : TRIGGER_NONE;
}
