/* The allocator's figures in gperftools' terms: numeric properties and the summary. Any thread. */
#include "base/compiler.h"
#include "base/numbers.h"
#include "malloc/control.h"
#include "override/gperftools/include/gperftools/malloc_extension_c.h"
#include "override/gperftools/include/gperftools/nallocx.h"
#include "override/gperftools/include/gperftools/tcmalloc.h"
#include "override/gperftools/tuning.h"

#include <stdio.h>
#include <string.h>

enum { SUMMARY_BYTES = 2048 };

struct property {
    const char *name;
    size_t value;
};

static size_t committed_bytes(const struct malloc_stats *heap)
{
    return heap->mapped_bytes - heap->released_bytes;
}

static bool read_figure(const char *name, size_t *value)
{
    struct malloc_stats heap = malloc_read_stats();
    struct malloc_traffic traffic = malloc_read_traffic();
    const struct property figures[] = {
        {"generic.current_allocated_bytes", heap.live_bytes},
        {"generic.heap_size", heap.mapped_bytes},
        {"generic.total_physical_bytes", committed_bytes(&heap)},
        {"tcmalloc.slack_bytes", heap.retained_bytes + heap.released_bytes},
        {"tcmalloc.current_total_thread_cache_bytes", heap.cached_bytes},
        {"tcmalloc.thread_cache_free_bytes", heap.cached_bytes},
        {"tcmalloc.central_cache_free_bytes", heap.page_bytes},
        {"tcmalloc.transfer_cache_free_bytes", 0}, /* there is no such cache */
        {"tcmalloc.pageheap_free_bytes", heap.retained_bytes},
        {"tcmalloc.pageheap_unmapped_bytes", heap.released_bytes},
        {"tcmalloc.pageheap_committed_bytes", committed_bytes(&heap)},
        {"tcmalloc.pageheap_scavenge_count", traffic.release_rounds},
        {"tcmalloc.pageheap_reserve_count", traffic.mapped.count},
        {"tcmalloc.pageheap_total_reserve_bytes", traffic.mapped.bytes},
        {"tcmalloc.pageheap_commit_count", traffic.committed.count},
        {"tcmalloc.pageheap_total_commit_bytes", traffic.committed.bytes},
        {"tcmalloc.pageheap_decommit_count", traffic.released.count},
        {"tcmalloc.pageheap_total_decommit_bytes", traffic.released.bytes},
    };
    for (size_t i = 0; i < COUNT_OF(figures); i++) {
        if (!strcmp(name, figures[i].name)) {
            *value = figures[i].value;
            return true;
        }
    }
    return false;
}

int MallocExtension_GetNumericProperty(const char *name, size_t *value)
{
    return name && value && (tuning_read(name, value) || read_figure(name, value));
}

/* Scripts pick these lines out by their labels, so the labels and the layout are gperftools'. */
void MallocExtension_GetStats(char *buffer, int capacity)
{
    static const char RULE[] = "------------------------------------------------\n";
    struct malloc_stats heap = malloc_read_stats();
    const struct {
        char sign;
        size_t bytes;
        const char *label;
    } lines[] = {
        {' ', heap.live_bytes, "Bytes in use by application"},
        {'+', heap.retained_bytes, "Bytes in page heap freelist"},
        {'+', heap.page_bytes, "Bytes in central cache freelist"},
        {'+', 0, "Bytes in transfer cache freelist"},
        {'+', heap.cached_bytes, "Bytes in thread cache freelists"},
        {'=', committed_bytes(&heap), "Actual memory used (physical + swap)"},
        {'+', heap.released_bytes, "Bytes released to OS (aka unmapped)"},
        {'=', heap.mapped_bytes, "Virtual address space used"},
    };
    if (capacity <= 0)
        return;
    int used = snprintf(buffer, (size_t)capacity, "%s", RULE);
    for (size_t i = 0; i < COUNT_OF(lines) && used < capacity; i++)
        used +=
            snprintf(buffer + used, (size_t)(capacity - used), "MALLOC: %c %12zu (%7.1f MiB) %s\n",
                     lines[i].sign, lines[i].bytes, (double)lines[i].bytes / MIB, lines[i].label);
    if (used < capacity)
        snprintf(buffer + used, (size_t)(capacity - used), "%s", RULE);
}

void tc_malloc_stats(void)
{
    char summary[SUMMARY_BYTES];
    MallocExtension_GetStats(summary, sizeof summary);
    fputs(summary, stderr);
}

struct mallinfo tc_mallinfo(void)
{
    struct malloc_stats heap = malloc_read_stats();
    return (struct mallinfo){
        .arena = (int)heap.mapped_bytes,
        .fsmblks = (int)(heap.cached_bytes + heap.page_bytes),
        .fordblks = (int)(heap.retained_bytes + heap.released_bytes),
        .uordblks = (int)heap.live_bytes,
    };
}

size_t MallocExtension_GetThreadCacheSize(void)
{
    return malloc_thread_cache_bytes();
}

size_t MallocExtension_GetEstimatedAllocatedSize(size_t size)
{
    return tc_nallocx(size, 0);
}

size_t MallocExtension_GetAllocatedSize(const void *block)
{
    return tc_malloc_size((void *)block);
}

MallocExtension_Ownership MallocExtension_GetOwnership(const void *pointer)
{
    return malloc_owns(pointer) ? MallocExtension_kOwned : MallocExtension_kNotOwned;
}

/* Only gperftools' debug libraries do more for the rest. */

int MallocExtension_MallocMemoryStats(int *blocks, size_t *total,
                                      int histogram[kMallocExtensionHistogramSize])
{
    *blocks = 0;
    *total = 0;
    memset(histogram, 0, kMallocExtensionHistogramSize * sizeof *histogram);
    return true;
}

int MallocExtension_VerifyAllMemory(void)
{
    return true;
}

int MallocExtension_VerifyMallocMemory(const void *block)
{
    (void)block;
    return true;
}

int MallocExtension_VerifyNewMemory(const void *block) ALIAS_OF(MallocExtension_VerifyMallocMemory);
int MallocExtension_VerifyArrayNewMemory(const void *block)
    ALIAS_OF(MallocExtension_VerifyMallocMemory);
