#include "heapdump/scan/stop/threads.h"

#include "base/numbers.h"
#include "base/os/os.h"
#include "base/os/wait.h"

enum { FIRST_PAUSE_US = 20, MAX_PAUSE_DOUBLINGS = 8 };

struct world_thread *world_find(const struct world *world, int id)
{
    for (struct world_thread *thread = world_begin(world); thread < world_end(world); thread++) {
        if (thread->id == id)
            return thread;
    }
    return NULL;
}

struct world_thread *world_find_in_state(const struct world *world, enum thread_state state)
{
    for (struct world_thread *thread = world_begin(world); thread < world_end(world); thread++) {
        if (thread->state == state)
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
    os_sleep_ns((FIRST_PAUSE_US * NS_PER_US) << size_min(round, MAX_PAUSE_DOUBLINGS));
    return os_clock_ns(CLOCK_MONOTONIC) < deadline_ns;
}
