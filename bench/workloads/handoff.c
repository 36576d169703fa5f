/* One thread allocates messages and another frees them. They pass in batches through a bounded
 * queue, so that the queue costs little beside the allocator. */
#include "workload.h"

#include <semaphore.h>

enum { BATCHES = 24000, BATCH_BLOCKS = 512, QUEUE_BATCHES = 64, MAX_BYTES = 512 };

static void *queue[QUEUE_BATCHES][BATCH_BLOCKS];
static sem_t vacant, filled;
static size_t batch_count;

static void acquire(sem_t *semaphore)
{
    while (sem_wait(semaphore) != 0)
        continue; /* A profiler's signal may interrupt the wait. */
}

static uint64_t produce(void)
{
    uint64_t random = 0;
    for (size_t batch = 0; batch < batch_count; batch++) {
        acquire(&vacant);
        void **blocks = queue[batch % QUEUE_BATCHES];
        for (size_t i = 0; i < BATCH_BLOCKS; i++)
            blocks[i] = block_new(random_size(&random, MIN_BLOCK_BYTES, MAX_BYTES));
        sem_post(&filled);
    }
    return 0;
}

static uint64_t consume(void)
{
    uint64_t checksum = 0;
    for (size_t batch = 0; batch < batch_count; batch++) {
        acquire(&filled);
        for (size_t i = 0; i < BATCH_BLOCKS; i++)
            checksum += block_delete(queue[batch % QUEUE_BATCHES][i]);
        sem_post(&vacant);
    }
    return checksum;
}

static uint64_t play_role(size_t index)
{
    return index == 0 ? produce() : consume();
}

int main(void)
{
    batch_count = scaled(BATCHES);
    sem_init(&vacant, 0, QUEUE_BATCHES);
    sem_init(&filled, 0, 0);
    return finish(run_workers(2, play_role));
}
