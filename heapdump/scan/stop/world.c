#include "heapdump/scan/stop/world.h"

#include "base/numbers.h"
#include "base/os/call_filter.h"
#include "base/os/os.h"
#include "base/os/tasks.h"
#include "heapdump/scan/libc_threads.h"
#include "heapdump/scan/stop/by_ptrace.h"
#include "heapdump/scan/stop/by_signal.h"

#include <errno.h>

enum { FIRST_PAUSE_US = 20, MAX_PAUSE_DOUBLINGS = 8 };

struct held_thread *world_find(const struct world *world, int id)
{
    for (struct held_thread *thread = world_begin(world); thread < world_end(world); thread++) {
        if (thread->id == id)
            return thread;
    }
    return NULL;
}

void world_add_registers(struct world *world, struct register_bytes registers)
{
    size_t bytes = align_down(registers.bytes, sizeof(uintptr_t));
    if (!own_array_append(&world->registers, registers.start, bytes))
        world->is_out_of_memory = true;
}

bool world_pause(int64_t deadline_ns, unsigned round)
{
    struct timespec pause = {.tv_nsec = (FIRST_PAUSE_US * NS_PER_US)
                                        << size_min(round, MAX_PAUSE_DOUBLINGS)};
    OS_CALL(SYS_nanosleep, &pause, NULL);
    return os_clock_ns(CLOCK_MONOTONIC) < deadline_ns;
}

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
        struct held_thread thread = {.id = id, .call = task_blocked_call(id)};
        if (!own_array_append(&listing->world->threads, &thread, sizeof thread))
            listing->world->is_out_of_memory = true;
        listing->added++;
    }
    return true;
}

static bool has_running_thread(const struct world *world)
{
    for (struct held_thread *thread = world_begin(world); thread < world_end(world); thread++) {
        if (thread->hold == THREAD_RUNNING)
            return true;
    }
    return false;
}

static void stop_listed_threads(struct world *world)
{
    if (!os_has_call_filter())
        by_ptrace_stop_threads(world);
    if (has_running_thread(world))
        by_signal_stop_threads(world);
}

/* A thread that glibc does not know, and that nothing stops, is an emulator's or the kernel's. */
static void note_if_running(const struct libc_thread *known, void *context)
{
    struct world *world = context;
    const struct held_thread *thread = world_find(world, known->id);
    if (thread && thread->hold == THREAD_RUNNING)
        world->running_id = thread->id;
}

static int judge(struct world *world)
{
    world->running_id = 0;
    if (has_running_thread(world))
        libc_threads_each(note_if_running, world);
    return world->running_id ? -EBUSY : 0;
}

int world_stop(struct world *world, int64_t deadline_ns)
{
    *world = (struct world){.deadline_ns = deadline_ns};
    if (tasks_count() == 1)
        return 0;
    /* Threads start others until they are stopped, so list them until no new one shows. */
    for (;;) {
        struct listing listing = {.world = world, .own_id = os_thread_id()};
        int error = tasks_each(note_thread, &listing);
        if (error || world->is_out_of_memory)
            return error ? error : -ENOMEM;
        if (!listing.added && listing.listed >= tasks_count())
            return listing.has_own_id ? judge(world) : -ESRCH;
        /* Otherwise /proc belongs to another PID namespace, and its IDs mean nothing here. */
        if (listing.has_own_id)
            stop_listed_threads(world);
        if (os_clock_ns(CLOCK_MONOTONIC) >= deadline_ns)
            return judge(world) ? -EBUSY : -ETIMEDOUT;
    }
}

static void accept_if_asleep(const struct libc_thread *known, void *context)
{
    struct world *world = context;
    struct held_thread *thread = world_find(world, known->id);
    struct task_sleep sleep;
    if (!thread || thread->hold != THREAD_RUNNING || !task_find_sleep(thread->id, &sleep))
        return;
    thread->hold = THREAD_ASLEEP;
    thread->registers[ARCH_SP] = sleep.sp;
    thread->registers[ARCH_PC] = sleep.pc;
    thread->thread_pointer = known->thread_pointer;
    world_add_registers(world, (struct register_bytes){sleep.arguments, sizeof sleep.arguments});
}

int world_accept_sleepers(struct world *world)
{
    libc_threads_each(accept_if_asleep, world);
    return judge(world);
}

void world_resume(struct world *world)
{
    by_signal_resume_threads(world);
    by_ptrace_resume_threads();
    own_array_free(&world->threads);
    own_array_free(&world->registers);
}
