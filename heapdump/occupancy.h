/* Goes over the heap's pages: what is live, and whose blocks keep free memory resident.
 *
 * The kernel takes memory back in whole pages. So the free bytes of a resident page that holds any
 * live block are pinned, and the blocks on that page share the blame equally.
 * On a side stack. Holds the allocator still meanwhile, but lets threads run on their caches. */
#pragma once

#include "base/own_array.h"
#include "sampler/stack/stack_id.h"

#include <stdbool.h>
#include <stddef.h>

struct occupancy {
    /* Resident bytes. */
    size_t live_bytes, slack_bytes, pinned_bytes, trimmable_bytes, note_bytes;
    /* The blocks that have a stack or a site, resident or not: as requested, and all their room. */
    uint64_t known_blocks, known_bytes, known_room_bytes;
    uint64_t *pinned_by_stack;
    stack_id stack_count;
    struct own_array mappings; /* the heap's, as struct address_range */
};

/* False, with nothing to free, when out of memory or if the allocator cannot be held still. */
bool occupancy_measure(struct occupancy *occupancy);
void occupancy_free(struct occupancy *occupancy);
