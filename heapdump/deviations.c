#include "heapdump/deviations.h"

#include "base/numbers.h"
#include "heapdump/dump_facts.h"

variance variance_of_count(int64_t objects, int64_t bytes, uint64_t gap_bytes)
{
    return objects ? (variance)objects * gap_bytes / size_max(bytes / objects, 1) : 0;
}

static uint64_t square_root(variance square)
{
    uint64_t root = 0;
    for (uint64_t bit = UINT64_MAX / 2 + 1; bit; bit >>= 1) {
        if ((variance)(root | bit) * (root | bit) <= square)
            root |= bit;
    }
    return root;
}

void deviations_add(struct stack_profile *profile, const variance variances[COLUMNS_WITH_DEVIATION])
{
    size_t deviations[COLUMNS_WITH_DEVIATION];
    for (size_t column = 0; column < COLUMNS_WITH_DEVIATION; column++)
        deviations[column] = square_root(variances[column]);
    dump_facts_add_numbers(profile, "deviation", deviations, COLUMNS_WITH_DEVIATION);
}
