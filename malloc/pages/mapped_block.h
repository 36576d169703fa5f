/* Blocks with a mapping of their own, which the kernel can grow without copying. One freed mapping
 * is kept as a spare. Needs the page heap's lock. */
#pragma once

#include "base/own_memory.h"
#include "malloc/span.h"

/* NULL when the kernel refuses. */
struct span *mapped_block_take(size_t bytes, size_t alignment, enum block_use use);
bool mapped_block_resize(struct span *span, size_t bytes);

/* Makes it the spare, in place of any other. */
void mapped_block_give(struct span *span);
void mapped_block_drop_spare(void);
/* See os_offer. */
void mapped_block_offer_spare(void);

struct mapped_block_totals {
    size_t blocks, bytes, spare_bytes;
};

/* These two are safe without the lock, if stale. The spare counts as a mapping. */
struct mapped_block_totals mapped_block_totals(void);
void mapped_block_each_mapping(address_range_visitor *visit, void *context);
