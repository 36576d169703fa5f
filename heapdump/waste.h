/* What one stack's blocks tell of waste. Amounts are weights, as in byte_sampler.h.
 * Lock-free: safe from any thread and in signal handlers. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum waste_sum {
    WASTE_TEMPORARY_OBJECTS, /* freed before their thread allocated another */
    WASTE_STRICT_OBJECTS,    /* those of them with no other free in between either */
    WASTE_REGROWN_OBJECTS,   /* took the place of a smaller block */
    WASTE_REGROWN_BYTES,     /* what the smaller blocks held, where they had to be copied */
    WASTE_UNTOUCHED_BYTES,   /* of large blocks that were mostly not resident when freed */
    WASTE_FIRST_LIFETIME,    /* freed blocks, by the power of ten of their lifetime */
    WASTE_SUMS = WASTE_FIRST_LIFETIME + 10,
};

/* Both start as all zero. */
struct waste_counters {
    _Atomic uint64_t sums[WASTE_SUMS];
    /* The latest samples in a row that each had a new size, and replaced a slightly smaller block.
     */
    _Atomic uint32_t small_steps, small_step_bytes;
};

struct waste_sizes {
    _Atomic uint64_t inverted_min_size, max_size;
};

struct waste {
    uint64_t sums[WASTE_SUMS];
    uint64_t min_size, max_size;
};

static inline void waste_add(struct waste_counters *counters, enum waste_sum sum, uint64_t weight)
{
    atomic_fetch_add_explicit(&counters->sums[sum], weight, memory_order_relaxed);
}

void waste_note_size(struct waste_sizes *sizes, uint64_t size);
void waste_note_lifetime(struct waste_counters *counters, int64_t lifetime_ns, uint64_t objects);

/* Sums that are reset show in exactly one reading. The sizes stay, as live blocks do. */
struct waste waste_read(struct waste_counters *counters, const struct waste_sizes *sizes,
                        bool resets);
void waste_clear(struct waste_counters *counters, struct waste_sizes *sizes);

uint64_t waste_freed_objects(const struct waste *waste);
/* The power of ten that this share of the freed blocks did not outlive. */
int64_t waste_lifetime_ns(const struct waste *waste, unsigned percent);

/* Asking the kernel about a smaller block would cost too much, and tell little. */
enum { WASTE_LARGE_BYTES = 256 * 1024 };

/* The part of a large block that is not resident, if that is most of it. Keeps errno. */
uint64_t waste_untouched_bytes(uintptr_t block, uint64_t size);
