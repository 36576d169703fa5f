/* Stops the process's other threads and collects their registers.
 *
 * There are two ways. A helper process with ptrace stops any thread, and timed waits keep their
 * deadlines; but ptrace may be refused, or taken by a debugger. hprof's reserved signal reaches all
 * threads but those that mask it behind glibc's back. Either way, an interrupted call is restarted.
 *
 * One caller at a time, on a side stack. Until it resumes them, it must not take a lock that
 * another thread may hold: no loader, no stdio streams. */
#pragma once

#include "base/arch/thread_state.h"
#include "base/arch/unwind.h"
#include "base/own_array.h"

enum thread_hold { THREAD_RUNNING, THREAD_ENDED, THREAD_TRACED, THREAD_PARKED, THREAD_ASLEEP };

struct held_thread {
    int id;
    enum thread_hold hold;
    uintptr_t registers[ARCH_REGISTER_COUNT]; /* by DWARF number, once it stands still */
    uintptr_t thread_pointer;
    struct blocked_call call;
    /* For the two ways of stopping. */
    bool is_seized, is_signalled;
    int pending_signal;
    unsigned unanswered_rounds;
};

struct world {
    struct own_array threads;   /* of struct held_thread, without the caller */
    struct own_array registers; /* of all stopped threads, as words */
    int64_t deadline_ns;        /* on CLOCK_MONOTONIC */
    bool is_out_of_memory;
    int running_id; /* after -EBUSY: a thread that did not stop */
};

/* Returns 0 or -errno; -EBUSY is worth another try. Call world_resume in either case. */
int world_stop(struct world *world, int64_t deadline_ns);
void world_resume(struct world *world);

/* After -EBUSY: makes do with threads that sleep in a system call, and returns as world_stop does.
 * They may wake, and of their registers only the call's arguments, sp and pc are known. */
int world_accept_sleepers(struct world *world);

static inline struct held_thread *world_begin(const struct world *world)
{
    return (struct held_thread *)world->threads.data;
}

static inline struct held_thread *world_end(const struct world *world)
{
    return world_begin(world) + world->threads.bytes / sizeof(struct held_thread);
}

static inline bool thread_stands_still(const struct held_thread *thread)
{
    return thread->hold != THREAD_RUNNING && thread->hold != THREAD_ENDED;
}

struct held_thread *world_find(const struct world *world, int id);
void world_add_registers(struct world *world, struct register_bytes registers);

/* Sleeps between two polls, longer as the rounds go by. False once the deadline has passed. */
bool world_pause(int64_t deadline_ns, unsigned round);
