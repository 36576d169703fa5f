#include "malloc/threads/reclaim.h"

#include "malloc/pages/page_heap.h"
#include "malloc/threads/cache.h"
#include "malloc/threads/registry.h"
#include "malloc/threads/spares.h"

size_t reclaim_all(void)
{
    if (current_heap != &no_heap)
        cache_flush_all(current_heap);
    for (struct heap *heap = registry_first(); heap; heap = heap->next)
        spares_release(heap);
    return page_heap_release();
}
