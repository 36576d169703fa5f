/* live_heap BLOCKS [1]: exits with that many blocks reachable from a chained hash table, so that a
 * leak checker has to follow pointers all over the heap. With the 1, it asks the checker for some
 * scans, and prints as JSON the seconds that the quickest took. */
#include "workload.h"

#include <dlfcn.h>
#include <math.h>

enum { BLOCKS_PER_BUCKET = 4, MIN_BYTES = 16, MAX_BYTES = 128, SCANS = 3 };

struct entry {
    uint64_t bytes;
    struct entry *next;
};

static void **buckets;

static int time_scans(void)
{
    int (*hprof_scan)(void *) = (int (*)(void *))dlsym(RTLD_DEFAULT, "hprof_check_leaks");
    int (*lsan_scan)(void) = (int (*)(void))dlsym(RTLD_DEFAULT, "__lsan_do_recoverable_leak_check");
    if (!hprof_scan && !lsan_scan)
        return puts("{}") < 0;
    double quickest_s = INFINITY;
    for (int scan = 0; scan < SCANS; scan++) {
        double started_s = clock_ns(CLOCK_MONOTONIC) / NS_PER_S;
        require((hprof_scan ? hprof_scan(NULL) : lsan_scan()) == 0, "the scan");
        double taken_s = clock_ns(CLOCK_MONOTONIC) / NS_PER_S - started_s;
        quickest_s = taken_s < quickest_s ? taken_s : quickest_s;
    }
    return printf("{\"scan_s\": %f}\n", quickest_s) < 0;
}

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
    return argc > 2 ? time_scans() : finish(checksum);
}
