/* 64 threads on two cores. Each replaces blocks of its own, and now and then trades one through a
 * shared table, so that some are freed while their thread is preempted. */
#include "workload.h"

#include <sched.h>
#include <stdatomic.h>

enum {
    THREADS = 64,
    CORES = 2,
    BLOCKS = 1000,
    REPLACEMENTS = 400000,
    TRADE_EVERY = 32,
    SHARED_BLOCKS = 4096,
    MAX_BYTES = 2 * KIB,
};

static _Atomic(void *) shared[SHARED_BLOCKS];
static pthread_barrier_t all_started;

static void confine_to_cores(void)
{
    cpu_set_t cpus;
    require(sched_getaffinity(0, sizeof cpus, &cpus) == 0, "sched_getaffinity");
    for (int cpu = CPU_SETSIZE - 1; CPU_COUNT(&cpus) > CORES; cpu--)
        CPU_CLR(cpu, &cpus);
    require(sched_setaffinity(0, sizeof cpus, &cpus) == 0, "sched_setaffinity");
}

static uint64_t replace_and_trade(size_t index)
{
    uint64_t random = index, checksum = 0;
    void **slots = slots_new(BLOCKS);
    pthread_barrier_wait(&all_started);
    for (size_t left = scaled(REPLACEMENTS); left > 0; left--) {
        size_t slot = random_below(&random, BLOCKS);
        void *old = slots[slot];
        /* Pairs with the same exchange on the thread that takes the block. */
        if (left % TRADE_EVERY == 0)
            old = atomic_exchange(&shared[random_below(&random, SHARED_BLOCKS)], old);
        checksum += block_delete(old);
        slots[slot] = block_new(random_size(&random, MIN_BLOCK_BYTES, MAX_BYTES));
    }
    return checksum + slots_delete(slots, BLOCKS);
}

int main(void)
{
    confine_to_cores();
    pthread_barrier_init(&all_started, NULL, THREADS);
    uint64_t checksum = run_workers(THREADS, replace_and_trade);
    for (size_t slot = 0; slot < SHARED_BLOCKS; slot++)
        checksum += block_delete(atomic_load_explicit(&shared[slot], memory_order_relaxed));
    return finish(checksum);
}
