#include "malloc/pages/page_map.h"

#include "base/own_memory.h"

struct page_map_leaf *_Atomic page_map_leaves[LEAF_COUNT];

static struct page_map_leaf *prepared_leaf;

bool page_map_prepare(void)
{
    if (!prepared_leaf)
        prepared_leaf = own_memory_map(sizeof *prepared_leaf);
    return prepared_leaf;
}

bool page_map_cover(uintptr_t start, size_t bytes)
{
    for (size_t leaf = start >> LEAF_SHIFT; leaf <= (start + bytes - 1) >> LEAF_SHIFT; leaf++) {
        if (leaf >= LEAF_COUNT)
            return false;
        if (atomic_load_explicit(&page_map_leaves[leaf], memory_order_relaxed))
            continue;
        if (!page_map_prepare())
            return false;
        atomic_store_explicit(&page_map_leaves[leaf], prepared_leaf, memory_order_relaxed);
        prepared_leaf = NULL;
    }
    return true;
}
