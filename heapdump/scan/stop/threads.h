/* The list of threads that world.c fills and its two ways of stopping them work on. */
#pragma once

#include "base/arch/system_call.h"
#include "base/arch/thread_state.h"
#include "base/arch/unwind.h"
#include "base/own_array.h"

enum thread_state {
    THREAD_RUNNING,
    THREAD_ENDED,
    THREAD_TRACED,
    THREAD_SUSPENDED, /* in the handler of hprof's signal */
    THREAD_ASLEEP,    /* in a system call, and free to wake */
};

struct world_thread {
    int id;
    enum thread_state state;
    uintptr_t registers[ARCH_REGISTER_COUNT]; /* by DWARF number, once it is stopped */
    uintptr_t thread_pointer;
    struct system_call seen_call; /* with a pc of 0 if it slept in none */
    /* For the ways of stopping. */
    bool is_attached, is_signalled;
    unsigned unanswered_rounds;
    int64_t cpu_time_ns; /* when it was found asleep */
};

struct world {
    struct own_array threads;   /* of struct world_thread, without the caller */
    struct own_array registers; /* of all stopped threads, as words */
    /* Words that a scan would not find in memory: those that the kernel keeps for epoll, and for a
     * snapshot those of the mappings that it has no copy of. */
    struct own_array outside_words;
    int process_id, caller_id;
    void *caller_signal_stack;
    int64_t deadline_ns; /* on CLOCK_MONOTONIC */
    bool is_out_of_memory;
    int running_id; /* a thread that did not stop, or 0 */
};

static inline struct world_thread *world_begin(const struct world *world)
{
    return (struct world_thread *)world->threads.data;
}

static inline struct world_thread *world_end(const struct world *world)
{
    return world_begin(world) + world->threads.bytes / sizeof(struct world_thread);
}

static inline bool thread_is_stopped(const struct world_thread *thread)
{
    return thread->state != THREAD_RUNNING && thread->state != THREAD_ENDED;
}

struct world_thread *world_find(const struct world *world, int id);
/* The first thread in this state, or NULL. */
struct world_thread *world_find_in_state(const struct world *world, enum thread_state state);
void world_add_registers(struct world *world, struct register_bytes registers);

/* Sleeps between two polls, longer as the rounds go by. False once the deadline has passed. */
bool world_pause(int64_t deadline_ns, unsigned round);
