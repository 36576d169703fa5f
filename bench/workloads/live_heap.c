/* live_heap BLOCKS: exits with that many blocks reachable from a chained hash table, so that a
 * leak checker has to follow pointers all over the heap. */
#include "workload.h"

enum { BLOCKS_PER_BUCKET = 4, MIN_BYTES = 16, MAX_BYTES = 128 };

struct entry {
    uint64_t bytes;
    struct entry *next;
};

static void **buckets;

int main(int argc, char **argv)
{
    size_t count = scaled(argument(argc, argv, 1)), bucket_count = count / BLOCKS_PER_BUCKET + 1;
    uint64_t random = 0, checksum = 0;
    buckets = slots_new(bucket_count);
    escape(&buckets);
    for (size_t left = count; left > 0; left--) {
        struct entry *entry = block_new(random_size(&random, MIN_BYTES, MAX_BYTES));
        size_t bucket = random_below(&random, bucket_count);
        entry->next = buckets[bucket];
        buckets[bucket] = entry;
        checksum += entry->bytes;
    }
    return finish(checksum);
}
