#include "heapdump/waste.h"

#include "base/numbers.h"
#include "base/os/os.h"
#include "base/os/residency.h"

/* Taking a sample costs about a microsecond, so shorter lives cannot be told apart. */
enum { FIRST_LIFETIME_NS = 10000, LIFETIME_FACTOR = 10, PERCENT = 100 };

static void raise_to(_Atomic uint64_t *highest, uint64_t value)
{
    uint64_t seen = atomic_load_explicit(highest, memory_order_relaxed);
    while (value > seen && !atomic_compare_exchange_weak_explicit(
                               highest, &seen, value, memory_order_relaxed, memory_order_relaxed)) {
    }
}

void waste_note_size(struct waste_sizes *sizes, uint64_t size)
{
    raise_to(&sizes->inverted_min_size, ~size);
    raise_to(&sizes->max_size, size);
}

void waste_note_lifetime(struct waste_counters *counters, int64_t lifetime_ns, uint64_t objects)
{
    enum waste_sum sum = WASTE_FIRST_LIFETIME;
    for (int64_t limit_ns = FIRST_LIFETIME_NS; lifetime_ns > limit_ns && sum + 1 < WASTE_SUMS;
         limit_ns *= LIFETIME_FACTOR)
        sum++;
    waste_add(counters, sum, objects);
}

struct waste waste_read(struct waste_counters *counters, const struct waste_sizes *sizes,
                        bool resets)
{
    struct waste waste = {.min_size = ~sizes->inverted_min_size, .max_size = sizes->max_size};
    for (size_t sum = 0; sum < WASTE_SUMS; sum++) {
        waste.sums[sum] = atomic_load_explicit(&counters->sums[sum], memory_order_relaxed);
        if (resets && waste.sums[sum])
            waste.sums[sum] =
                atomic_exchange_explicit(&counters->sums[sum], 0, memory_order_relaxed);
    }
    return waste;
}

void waste_clear(struct waste_counters *counters, struct waste_sizes *sizes)
{
    waste_read(counters, sizes, true);
    sizes->inverted_min_size = 0;
    sizes->max_size = 0;
}

uint64_t waste_freed_objects(const struct waste *waste)
{
    uint64_t objects = 0;
    for (size_t sum = WASTE_FIRST_LIFETIME; sum < WASTE_SUMS; sum++)
        objects += waste->sums[sum];
    return objects;
}

int64_t waste_lifetime_ns(const struct waste *waste, unsigned percent)
{
    uint64_t wanted = (unsigned __int128)waste_freed_objects(waste) * percent / PERCENT, seen = 0;
    int64_t limit_ns = FIRST_LIFETIME_NS;
    for (size_t sum = WASTE_FIRST_LIFETIME; (seen += waste->sums[sum]) < wanted; sum++)
        limit_ns *= LIFETIME_FACTOR;
    return limit_ns;
}

uint64_t waste_untouched_bytes(uintptr_t block, uint64_t size)
{
    uintptr_t start = align_up(block, os_page_bytes());
    size_t bytes = align_down(block + size, os_page_bytes()) - start;
    size_t untouched_bytes = bytes - size_min(bytes, residency_of_range(start, bytes));
    /* A kernel that will not say makes even this stack look untouched. */
    uintptr_t stack_page = align_down((uintptr_t)__builtin_frame_address(0), os_page_bytes());
    return untouched_bytes > size / 2 && residency_of_range(stack_page, os_page_bytes())
               ? untouched_bytes
               : 0;
}
