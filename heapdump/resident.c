#include "heapdump/resident.h"

#include "base/numbers.h"
#include "base/os/residency.h"
#include "base/own_memory.h"
#include "malloc/control.h"

static void add_resident(uintptr_t start, uintptr_t end, void *bytes)
{
    *(size_t *)bytes += residency_of_range(start, end - start);
}

static size_t surplus(size_t whole, size_t part)
{
    return whole - size_min(whole, part);
}

bool resident_measure(struct resident_split *split)
{
    size_t process_bytes = residency_of_process();
    if (!process_bytes)
        return false;
    size_t own_bytes = 0;
    own_memory_each(add_resident, &own_bytes);
    /* Pages that were only ever read look resident one by one, but are not in the total. */
    size_t heap_bytes = size_min(malloc_resident_bytes(), process_bytes);
    struct malloc_stats stats = malloc_read_stats();
    /* Live blocks that were never touched must not hide memory that is known to be free. */
    size_t known_free_bytes = size_min(stats.retained_bytes + stats.cached_bytes, heap_bytes);
    split->free_bytes = size_max(surplus(heap_bytes, stats.live_bytes), known_free_bytes);
    split->live_bytes = heap_bytes - split->free_bytes;
    split->other_bytes = surplus(process_bytes, heap_bytes + own_bytes);
    return true;
}
