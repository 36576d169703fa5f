#include "malloc/size_class.h"
#include "malloc/span.h"

#include <criterion/criterion.h>

Test(size_class, is_the_smallest_that_holds_the_size)
{
    for (size_t size = 1; size <= SMALL_MAX_BYTES; size++) {
        size_t size_class = size_class_of(size);
        if (size_class_bytes[size_class] < size ||
            (size_class && size_class_bytes[size_class - 1] >= size))
            cr_assert_fail("size %zu got class %zu", size, size_class);
    }
    cr_assert_eq(size_class_of(SMALL_MAX_BYTES), FIRST_ALIGNED_CLASS - 1);
}

Test(size_class, of_a_multiple_of_an_alignment_is_a_multiple_too)
{
    for (size_t alignment = MIN_ALIGNMENT; alignment <= UNIT_BYTES; alignment *= 2) {
        size_t most_bytes = alignment <= COLOUR_BYTES ? SMALL_MAX_BYTES : ALIGNED_MAX_BYTES;
        for (size_t size = alignment; size <= most_bytes; size += alignment)
            cr_assert_eq(size_class_bytes[size_class_of(size)] % alignment, 0);
    }
}

Test(size_class, for_a_wide_alignment_holds_the_size_and_takes_no_colour)
{
    for (size_t alignment = 2 * (size_t)COLOUR_BYTES; alignment <= UNIT_BYTES; alignment *= 2) {
        for (size_t size = 1; size <= SMALL_MAX_BYTES / 2; size += MIN_ALIGNMENT) {
            size_t bytes = size_class_bytes[size_class_aligned(size, alignment)];
            cr_assert(bytes >= size && bytes % alignment == 0 && !size_class_is_coloured(bytes));
        }
    }
}

Test(size_class, pages_fit_their_bitmap_and_waste_little)
{
    for (size_t size_class = 1; size_class < CLASS_COUNT; size_class++) {
        size_t block_bytes = size_class_bytes[size_class];
        size_t bytes = size_class_page_units(block_bytes) * UNIT_BYTES;
        cr_assert_leq(bytes / block_bytes, PAGE_MAX_BLOCKS);
        cr_assert_geq(bytes / block_bytes, 2);
        cr_assert_leq(bytes % block_bytes, bytes / (size_class_is_coloured(block_bytes) ? 12 : 40),
                      "class of %zu bytes", block_bytes);
    }
}

Test(size_class, reciprocal_finds_the_block_of_every_address_in_a_page)
{
    for (size_t size_class = 1; size_class < CLASS_COUNT; size_class++) {
        uint32_t block_bytes = size_class_bytes[size_class];
        struct span page = {.reciprocal = span_reciprocal(block_bytes)};
        for (size_t offset = 0; offset < size_class_page_units(block_bytes) * UNIT_BYTES; offset++)
            if (span_block_index(&page, offset) != offset / block_bytes ||
                span_is_whole_index(offset * page.reciprocal, page.reciprocal) !=
                    !(offset % block_bytes))
                cr_assert_fail("offset %zu in a page of %u-byte blocks", offset, block_bytes);
    }
}
