#include "override/gperftools/cxx/heap_ranges.h"

#include "base/os/residency.h"
#include "malloc/pages/page_heap.h"
#include "malloc/pages/page_map.h"

struct walk {
    heap_range_visitor *visit;
    void *context;
    struct heap_range unused; /* grows until something else follows it */
};

/* The span that starts at the address, or else one unit. */
static struct heap_range range_at(uintptr_t address)
{
    const struct span *found = page_map_find(address);
    /* A copy, since its owner may change it meanwhile. */
    struct span span = found ? *found : (struct span){.kind = SPAN_SPARE};
    if (span.kind == SPAN_SPARE || span.start != address || !span.bytes) {
        bool is_resident = residency_of_range(address, UNIT_BYTES);
        return (struct heap_range){address, UNIT_BYTES, is_resident ? RANGE_FREE : RANGE_UNMAPPED,
                                   0};
    }
    size_t used_bytes = span.kind == SPAN_PAGE
                            ? (size_t)(span.blocks - span.free_blocks) * span.block_bytes
                            : span.bytes;
    return (struct heap_range){address, span.bytes, RANGE_IN_USE,
                               (double)size_min(used_bytes, span.bytes) / (double)span.bytes};
}

static void flush_unused(struct walk *walk)
{
    if (walk->unused.bytes)
        walk->visit(walk->context, &walk->unused);
    walk->unused.bytes = 0;
}

static void walk_mapping(uintptr_t start, uintptr_t end, void *context)
{
    struct walk *walk = context;
    struct heap_range range;
    for (uintptr_t address = start; address < end; address += range.bytes) {
        range = range_at(address);
        if (walk->unused.bytes && range.type == walk->unused.type) {
            walk->unused.bytes += range.bytes;
            continue;
        }
        flush_unused(walk);
        if (range.type == RANGE_IN_USE)
            walk->visit(walk->context, &range);
        else
            walk->unused = range;
    }
    flush_unused(walk);
}

void heap_ranges_each(heap_range_visitor *visit, void *context)
{
    page_heap_each_mapping(walk_mapping, &(struct walk){.visit = visit, .context = context});
}
