/* The one scheduler: decides from the clock, the CPU time and the heap's totals which files are
 * due. It has no thread or alarm, which would show in the program; samples and the ends of waits
 * ask it. schedule_wants_look, schedule_heap_is_at_risk and the silence are safe anywhere; the rest
 * is for one thread at a time. */
#pragma once

#include "base/numbers.h"
#include "heapdump/stack_counters.h"

#define SCHEDULE_SLICE_NS (3 * NS_PER_MS)

enum profile_kind { PROFILE_CPU = 1, PROFILE_HEAP = 2, PROFILE_BOTH = PROFILE_CPU | PROFILE_HEAP };

struct schedule_moment {
    int64_t now_ns; /* on CLOCK_MONOTONIC */
    struct stack_counters_totals heap;
    int64_t cpu_ns; /* the process's */
    int64_t cpu_samples;
};

enum due_cause {
    DUE_CHECKPOINT, /* work has gone unsaved; the next file replaces this one */
    DUE_DEFAULT_TRIGGER,
    DUE_EXPLICIT_TRIGGER,
    DUE_INTERVAL, /* of continuous mode */
};

struct due {
    unsigned kinds; /* 0 if nothing is due */
    enum due_cause cause;
};

/* Measures everything of this kind from here. `may_vanish` is for a program that will end without
 * any warning, which gets its first checkpoints within milliseconds. */
void schedule_restart(enum profile_kind kind, const struct schedule_moment *moment,
                      bool may_vanish);

/* Whether the listener must hear of every change of the heap, and not only of its growth. */
bool schedule_follows_traffic(void);

/* The cheap question that comes first. The totals are NULL without the heap profiler. */
bool schedule_wants_look(int64_t now_ns, const struct stack_counters_totals *heap);

/* After a slice that left a write unfinished. The next is due when the program has had as long. */
void schedule_note_slice(int64_t now_ns);

/* Nothing is due of the kinds that are `pending`, which means being written. */
struct due schedule_take_due(unsigned running, unsigned pending,
                             const struct schedule_moment *moment);

/* Around every whole write, and also one that fails: it is not tried again at once. */
void schedule_note_begin(enum profile_kind kind, bool is_checkpoint,
                         const struct schedule_moment *moment);
void schedule_note_end(enum profile_kind kind, int64_t now_ns, int64_t used_cpu_ns);
/* Between those two: what the dump holds, which is less if the heap shrank between slices. */
void schedule_note_dumped(uint64_t live_weight);
void schedule_note_live_checkpoint(struct stack_counters_totals heap);

/* Whether a kill would now lose more than is promised. */
bool schedule_heap_is_at_risk(struct stack_counters_totals heap);
/* The kinds whose write, if one is under way, must end before the program goes on. A heap that is
 * slow to write is waited for only on a trigger that the user has set. */
unsigned schedule_cannot_wait(const struct schedule_moment *moment, bool heap_is_slow);

/* While an exec is under way nothing is due, so that no file follows the program's last. */
void schedule_set_silent(bool is_silent);
bool schedule_is_silent(void);
