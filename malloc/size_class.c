#include "malloc/size_class.h"

#include "malloc/span.h"

/* Each list calls X(class, the previous class's bytes, this class's bytes). */
#define FOUR_CLASSES(X, first, from, step)                   \
    X((first), (from), (from) + (step))                      \
    X((first) + 1, (from) + (step), (from) + 2 * (step))     \
    X((first) + 2, (from) + 2 * (step), (from) + 3 * (step)) \
    X((first) + 3, (from) + 3 * (step), (from) + 4 * (step))
#define EIGHT_CLASSES(X, first, from, step) \
    FOUR_CLASSES(X, first, from, step) FOUR_CLASSES(X, (first) + 4, (from) + 4 * (step), step)
/* The first is for a power of two with a header, as a database's page or a TLS record. */
#define FIVE_CLASSES(X, first, power)                                                     \
    X((first), (power) + COLOUR_BYTES, (power) + (power) / 16 + COLOUR_BYTES)             \
    X((first) + 1, (power) + (power) / 16 + COLOUR_BYTES, (power) / 4 * 5 + COLOUR_BYTES) \
    X((first) + 2, (power) / 4 * 5 + COLOUR_BYTES, (power) / 4 * 6 + COLOUR_BYTES)        \
    X((first) + 3, (power) / 4 * 6 + COLOUR_BYTES, (power) / 4 * 7 + COLOUR_BYTES)        \
    X((first) + 4, (power) / 4 * 7 + COLOUR_BYTES, (power)*2 + COLOUR_BYTES)
/* clang-format off */
#define ALL_CLASSES(X)                                 \
    EIGHT_CLASSES(X, 1, 0, 16)                         \
    EIGHT_CLASSES(X, 9, 128, 16)                       \
    EIGHT_CLASSES(X, 17, 256, 32)                      \
    EIGHT_CLASSES(X, 25, 512, 64)                      \
    EIGHT_CLASSES(X, 33, 1024, 128)                    \
    FOUR_CLASSES(X, 41, 2048, 256)                     \
    X(45, 3072, 3328)                                  \
    X(46, 3328, 3584)                                  \
    X(47, 3584, ALIGNED_MAX_BYTES)                     \
    X(48, ALIGNED_MAX_BYTES, 4096 + COLOUR_BYTES)      \
    FIVE_CLASSES(X, 49, 4096)                          \
    FIVE_CLASSES(X, 54, 8192)                          \
    FIVE_CLASSES(X, 59, 16384)                         \
    FIVE_CLASSES(X, 64, 32768)
/* clang-format on */

#define STEPS(number, from, to)                                                        \
    [(from) / MIN_ALIGNMENT + 1 ...((to) < SMALL_MAX_BYTES ? (to) : SMALL_MAX_BYTES) / \
        MIN_ALIGNMENT] = (number),
#define BYTES(number, from, to) [number] = (to),

const uint8_t size_class_table[CLASS_TABLE_STEPS] = {ALL_CLASSES(STEPS)};
const uint32_t size_class_bytes[CLASS_COUNT] = {ALL_CLASSES(BYTES)[FIRST_ALIGNED_CLASS] = 4096,
                                                5120,
                                                6144,
                                                7168,
                                                8192,
                                                10240,
                                                12288,
                                                14336,
                                                16384,
                                                20480,
                                                24576,
                                                28672,
                                                32768};

size_t size_class_aligned(size_t size, size_t alignment)
{
    if (size > SMALL_MAX_BYTES || alignment > UNIT_BYTES)
        return NO_CLASS;
    size = align_up(size_max(size, 1), alignment);
    size_t size_class = alignment > COLOUR_BYTES && size > ALIGNED_MAX_BYTES ? FIRST_ALIGNED_CLASS
                                                                             : size_class_of(size);
    while (size_class < CLASS_COUNT &&
           (size_class_bytes[size_class] < size || size_class_bytes[size_class] & (alignment - 1)))
        size_class++;
    return size_class < CLASS_COUNT ? size_class : NO_CLASS;
}

/* Pages are small, so that a few survivors or a sparse thread pin little, yet hold enough blocks to
 * be worth setting up, and waste little at their end. */
size_t size_class_page_units(size_t block_bytes)
{
    enum {
        ENOUGH_BLOCKS = 8,
        ENOUGH_BYTES = 64 * 1024,
        MOST_BYTES = 256 * 1024,
        FEWEST_BLOCKS = 2,
        BYTES_PER_WASTED_BYTE = 40
    };
    size_t bytes =
        size_max(FEWEST_BLOCKS * block_bytes, size_min(ENOUGH_BLOCKS * block_bytes, ENOUGH_BYTES));
    size_t best = bytes = align_up(bytes, UNIT_BYTES);
    for (; best % block_bytes > best / BYTES_PER_WASTED_BYTE && bytes <= MOST_BYTES;
         bytes += UNIT_BYTES) {
        if (bytes % block_bytes * best < best % block_bytes * bytes)
            best = bytes;
    }
    return best / UNIT_BYTES;
}

bool size_class_is_coloured(size_t block_bytes)
{
    return block_bytes > ALIGNED_MAX_BYTES && block_bytes / COLOUR_BYTES % 2;
}
