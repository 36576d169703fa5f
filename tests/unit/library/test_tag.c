#include "heapdump/tag.h"

#include <criterion/criterion.h>

/* A thread that vanished in a fork can leave a block behind whose sample it had given back. */
Test(tag, keeps_its_epoch_when_its_sample_goes_to_a_later_block)
{
    live_sample_id sample = live_samples_take();
    for (uint32_t epoch = TAG_ERA_EPOCHS - 2; epoch <= TAG_ERA_EPOCHS; epoch++) {
        block_tag old = tag_pack((struct tag_fields){.sample = sample, .epoch = epoch});
        block_tag later = tag_pack((struct tag_fields){.sample = sample, .epoch = epoch + 1});
        cr_expect_eq(tag_epoch(old), epoch);
        cr_expect_eq(tag_epoch(later), epoch + 1);
    }
}
