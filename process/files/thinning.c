#include "process/files/thinning.h"

#include <stdint.h>
#include <string.h>

/* The dump whose removal leaves the smallest gap for its age. */
static size_t least_missed(const unsigned *numbers, size_t count)
{
    size_t best = 1;
    uint64_t best_gap = 1, best_age = 0;
    for (size_t index = 1; index + 1 < count; index++) {
        uint64_t gap = numbers[index + 1] - numbers[index - 1];
        uint64_t age = numbers[count - 1] - numbers[index];
        if (gap * best_age < best_gap * age) {
            best = index;
            best_gap = gap;
            best_age = age;
        }
    }
    return best;
}

unsigned thinning_add(struct thinning *thinning, unsigned number)
{
    unsigned *numbers = thinning->numbers;
    numbers[thinning->count++] = number;
    if (thinning->count <= THINNING_KEPT_DUMPS)
        return 0;
    size_t index = least_missed(numbers, thinning->count--);
    unsigned removed = numbers[index];
    memmove(&numbers[index], &numbers[index + 1], (thinning->count - index) * sizeof *numbers);
    return removed;
}
