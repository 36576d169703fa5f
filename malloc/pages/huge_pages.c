#include "malloc/pages/huge_pages.h"

#include "base/os/memory.h"

#include <string.h>

enum {
    CHUNKS_PER_PROBE = 32,
    /* A block is touched from one of its ends. Once that reaches this far in, it is in real use. */
    BLOCK_END_UNITS = CHUNK_UNITS / 2,
    /* Each change of setting between neighbours costs the process one of its limited mappings. */
    MAX_EDGES = 8192,
};

static struct {
    uintptr_t probe;
    size_t trusted_chunks; /* how many more may have huge pages on the last probe's word */
    long edges;
} state;

static long edges_around(const struct region *region, size_t chunk)
{
    const bool *huge = region->uses_huge_page;
    return (chunk > 0 && huge[chunk - 1] != huge[chunk]) +
           (chunk + 1 < region->units / CHUNK_UNITS && huge[chunk + 1] != huge[chunk]);
}

static void set_chunk(struct region *region, size_t chunk, bool huge)
{
    if (region->uses_huge_page[chunk] == huge)
        return;
    long edges_before = edges_around(region, chunk);
    if (state.edges >= MAX_EDGES && edges_before == 0)
        return;
    region->uses_huge_page[chunk] = huge;
    state.edges += edges_around(region, chunk) - edges_before;
    os_set_huge_pages(region_address(region, chunk * CHUNK_UNITS), CHUNK_BYTES, huge);
}

static bool is_untouched(const struct region *region, size_t chunk)
{
    return run_set_has_all(&region->free, chunk * CHUNK_UNITS, CHUNK_UNITS) &&
           run_set_has_none(&region->dirty, chunk * CHUNK_UNITS, CHUNK_UNITS);
}

static void read_probe(void)
{
    if (state.probe && os_resident_bytes(state.probe, CHUNK_BYTES) >= CHUNK_BYTES / 2) {
        state.trusted_chunks = CHUNKS_PER_PROBE;
        state.probe = 0;
    }
}

void huge_pages_before_use(struct region *region, size_t first, size_t units, bool zeroed)
{
    size_t end = first + units;
    bool probe_is_read = false;
    for (size_t chunk = first / CHUNK_UNITS; chunk * CHUNK_UNITS < end; chunk++) {
        if (!is_untouched(region, chunk))
            continue;
        size_t chunk_first = chunk * CHUNK_UNITS;
        if (!zeroed && chunk_first >= first + BLOCK_END_UNITS &&
            chunk_first + CHUNK_UNITS + BLOCK_END_UNITS <= end) {
            set_chunk(region, chunk, true);
            continue;
        }
        if (!probe_is_read)
            read_probe();
        probe_is_read = true;
        set_chunk(region, chunk, state.trusted_chunks > 0);
        if (state.trusted_chunks)
            state.trusted_chunks--;
        else
            state.probe = region_address(region, chunk_first);
    }
}

void huge_pages_before_unmap(struct region *region)
{
    bool *huge = region->uses_huge_page;
    for (size_t chunk = 1; chunk < region->units / CHUNK_UNITS; chunk++)
        state.edges -= huge[chunk - 1] != huge[chunk];
    memset(huge, 0, sizeof region->uses_huge_page);
}

void huge_pages_before_purge(struct region *region, size_t first, size_t units)
{
    size_t end = first + units;
    if (first % CHUNK_UNITS)
        set_chunk(region, first / CHUNK_UNITS, false);
    if (end % CHUNK_UNITS)
        set_chunk(region, end / CHUNK_UNITS, false);
}
