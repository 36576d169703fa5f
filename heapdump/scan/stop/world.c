#include "heapdump/scan/stop/world.h"

#include "base/lookup.h"
#include "base/os/call_filter.h"
#include "base/os/os.h"
#include "base/os/tasks.h"
#include "heapdump/scan/libc_threads.h"
#include "heapdump/scan/safe_read.h"
#include "heapdump/scan/stop/by_ptrace.h"
#include "heapdump/scan/stop/by_signal.h"

#include <errno.h>

struct listing {
    struct world *world;
    int own_id;
    bool has_own_id;
    size_t listed, added;
};

static bool note_thread(int id, void *context)
{
    struct listing *listing = context;
    listing->listed++;
    if (id == listing->own_id) {
        listing->has_own_id = true;
    } else if (!world_find(listing->world, id)) {
        struct world_thread thread = {.id = id};
        /* Even a tracer cannot see that argument once the result has overwritten it. */
        if (ARCH_FIRST_KEPT_ARGUMENT > 0)
            task_find_call(id, &thread.seen_call);
        if (!own_array_append(&listing->world->threads, &thread, sizeof thread))
            listing->world->is_out_of_memory = true;
        listing->added++;
    }
    return true;
}

static void stop_listed_threads(struct world *world)
{
    if (!os_has_call_filter())
        by_ptrace_stop_threads(world);
    if (world_find_in_state(world, THREAD_RUNNING))
        by_signal_stop_threads(world);
}

static void accept_if_asleep(const struct libc_thread *known, void *context)
{
    struct world *world = context;
    struct world_thread *thread = world_find(world, known->id);
    if (!thread || thread->state != THREAD_RUNNING)
        return;
    struct system_call call;
    thread->cpu_time_ns = task_cpu_time_ns(thread->id);
    if (!task_find_call(thread->id, &call))
        return;
    thread->state = THREAD_ASLEEP;
    thread->registers[ARCH_SP] = call.sp;
    thread->registers[ARCH_PC] = call.pc;
    thread->thread_pointer = known->thread_pointer;
    world_add_registers(world, (struct register_bytes){call.arguments, sizeof call.arguments});
}

/* The threads that glibc starts for SIGEV_THREAD timers and asynchronous I/O take no signal. Their
 * work is on glibc's lists, so their registers hold nothing that is not found otherwise. */
static void accept_if_libc_service(const struct libc_thread *known, void *world)
{
    if (lookup_is_in_libc(known->start_routine))
        accept_if_asleep(known, world);
}

static void note_if_running(const struct libc_thread *known, void *context)
{
    struct world *world = context;
    const struct world_thread *thread = world_find(world, known->id);
    if (thread && thread->state == THREAD_RUNNING)
        world->running_id = thread->id;
}

static int check_all_stopped(struct world *world, libc_thread_visitor *accept)
{
    world->running_id = 0;
    if (!world_find_in_state(world, THREAD_RUNNING))
        return 0;
    safe_read_begin();
    libc_threads_each(accept, world);
    /* A thread that glibc does not know, and that nothing stops, is an emulator's or the kernel's.
     */
    bool knows_all = libc_threads_each(note_if_running, world);
    safe_read_end();
    const struct world_thread *running = world_find_in_state(world, THREAD_RUNNING);
    if (running && !knows_all)
        world->running_id = running->id;
    return world->running_id ? -EBUSY : 0;
}

int world_stop(struct world *world, int64_t deadline_ns)
{
    *world = (struct world){.process_id = os_process_id(),
                            .caller_id = os_thread_id(),
                            .caller_signal_stack = task_signal_stack(),
                            .deadline_ns = deadline_ns};
    if (tasks_count() == 1)
        return 0;
    /* Threads start others until they are stopped, so list them until no new one shows. */
    for (;;) {
        struct listing listing = {.world = world, .own_id = world->caller_id};
        int error = tasks_each(note_thread, &listing);
        if (error || world->is_out_of_memory)
            return error ? error : -ENOMEM;
        if (!listing.added && listing.listed >= tasks_count())
            return listing.has_own_id ? check_all_stopped(world, accept_if_libc_service) : -ESRCH;
        /* Otherwise /proc belongs to another PID namespace, and its IDs mean nothing here. */
        if (listing.has_own_id)
            stop_listed_threads(world);
        if (os_clock_ns(CLOCK_MONOTONIC) >= deadline_ns)
            return check_all_stopped(world, accept_if_libc_service) ? -EBUSY : -ETIMEDOUT;
    }
}

int world_accept_sleepers(struct world *world)
{
    return check_all_stopped(world, accept_if_asleep);
}

int world_find_escaped(const struct world *world)
{
    bool is_tracer_gone = !by_ptrace_is_holding();
    for (struct world_thread *thread = world_begin(world); thread < world_end(world); thread++) {
        if (thread->state == THREAD_ASLEEP ? task_cpu_time_ns(thread->id) != thread->cpu_time_ns
                                           : thread->state == THREAD_TRACED && is_tracer_gone)
            return thread->id;
    }
    return 0;
}

void world_resume(struct world *world)
{
    by_signal_resume_threads();
    by_ptrace_resume_threads();
    own_array_free(&world->threads);
    own_array_free(&world->registers);
    own_array_free(&world->outside_words);
}
