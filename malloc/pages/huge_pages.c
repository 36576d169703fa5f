#include "malloc/pages/huge_pages.h"

#include "base/os/os.h"
#include "base/os/residency.h"
#include "base/settings.h"

enum {
    /* A grant is the base and a share of what has proved dense so far. */
    FIRST_GRANT_CHUNKS = 4,
    BASE_GRANT_CHUNKS = 8,
    PROVEN_CHUNKS_PER_GRANTED = 5,
    /* Size classes and alignment leave some of a filled stretch untouched. */
    DENSE_SIXTEENTHS = 13,
    FULL_SIXTEENTHS = 15,
    SIXTEENTHS = 16,
    LEAST_PROBE_BYTES = CHUNK_BYTES / 2,
    PLACES_READ = 8,
    PLACE_BYTES = CHUNK_BYTES / 2,
    LONGEST_PROBE_BYTES = PLACES_READ * PLACE_BYTES,
};

struct stretch {
    uintptr_t start, end;
};

static struct evidence {
    /* The program may not have come to the latest stretch yet, so the one before counts too. */
    struct stretch latest, earlier;
    size_t granted_chunks, proven_chunks;
    /* Where full and barely used blocks alternate, a probe must span both. */
    size_t doubted_bytes;
    size_t vouched_bytes; /* what is left of a granted chunk */
    bool has_first_chunk;
} evidence[REGION_USES];

static size_t live_chunks;

void huge_pages_note_live(size_t bytes)
{
    live_chunks = bytes / CHUNK_BYTES;
}

bool huge_pages_are_allowed(void)
{
    return settings.huge_pages;
}

/* Reads a few places, evenly spread, until too much of them is missing. */
static bool reads_as_dense(struct stretch probe)
{
    size_t bytes = probe.end - probe.start, missing_bytes = 0;
    size_t stride = size_max(PLACE_BYTES, align_up(bytes / PLACES_READ, PLACE_BYTES));
    size_t read_bytes = bytes / stride * PLACE_BYTES + size_min(PLACE_BYTES, bytes % stride);
    for (size_t offset = 0; offset < bytes; offset += stride) {
        size_t place_bytes = size_min(PLACE_BYTES, bytes - offset);
        missing_bytes += place_bytes - residency_of_written(probe.start + offset, place_bytes);
        if (missing_bytes * SIXTEENTHS > read_bytes * (SIXTEENTHS - DENSE_SIXTEENTHS))
            return false;
    }
    return true;
}

/* A loop over barely used buffers would spend most of its time on the reading. So after many sparse
 * stretches in a row, it is done once in a millisecond. Needs no lock. */
static bool is_dense(struct stretch probe)
{
    enum { PATIENT_READINGS = 16 };
    static _Atomic int64_t sparse_readings, rests_until_ns;
    int64_t now_ns = os_clock_ns(CLOCK_MONOTONIC);
    if (now_ns < rests_until_ns)
        return false;
    bool is_filled = reads_as_dense(probe);
    if (is_filled)
        sparse_readings = 0;
    else if (++sparse_readings >= PATIENT_READINGS)
        rests_until_ns = now_ns + NS_PER_MS;
    return is_filled;
}

static bool is_long_enough(const struct evidence *known, struct stretch probe)
{
    return probe.end - probe.start >= size_max(LEAST_PROBE_BYTES, known->doubted_bytes);
}

static bool read_probe(struct evidence *known, struct stretch probe)
{
    if (!is_long_enough(known, probe) || !is_dense(probe))
        return false;
    size_t base_chunks = known->proven_chunks ? BASE_GRANT_CHUNKS : FIRST_GRANT_CHUNKS;
    known->proven_chunks += align_up(probe.end - probe.start, CHUNK_BYTES) / CHUNK_BYTES;
    known->granted_chunks = base_chunks + known->proven_chunks / PROVEN_CHUNKS_PER_GRANTED;
    known->doubted_bytes -= known->doubted_bytes / 4;
    known->latest = known->earlier = (struct stretch){0};
    return true;
}

static void renew_grant(struct evidence *known)
{
    if (read_probe(known, known->earlier))
        return;
    if (known->earlier.end) {
        known->proven_chunks /= 2;
        known->doubted_bytes =
            size_min(2 * (known->earlier.end - known->earlier.start), LONGEST_PROBE_BYTES);
        known->earlier = (struct stretch){0};
    }
    read_probe(known, known->latest);
}

/* What has been freed vouches for nothing. */
static size_t available_chunks(struct evidence *known, size_t wanted_chunks)
{
    if (known->granted_chunks < wanted_chunks)
        renew_grant(known);
    known->granted_chunks = size_min(known->granted_chunks,
                                     BASE_GRANT_CHUNKS + live_chunks / PROVEN_CHUNKS_PER_GRANTED);
    return known->granted_chunks;
}

static void spend(struct evidence *known, size_t chunks)
{
    known->granted_chunks -= size_min(chunks, known->granted_chunks);
    known->proven_chunks += chunks;
}

size_t huge_pages_grant(enum region_use use, size_t chunks)
{
    struct evidence *known = &evidence[use];
    if (!huge_pages_are_allowed())
        return 0;
    if (use == FOR_SMALL_PAGES) {
        /* A small program stays small. */
        bool is_first = !known->has_first_chunk;
        known->has_first_chunk = true;
        return is_first ? 0 : chunks;
    }
    size_t granted = size_min(chunks, available_chunks(known, chunks));
    spend(known, granted);
    return granted;
}

bool huge_pages_grant_mapping(size_t chunks)
{
    struct evidence *known = &evidence[FOR_BIG_BLOCKS];
    bool is_granted = huge_pages_are_allowed() && chunks <= available_chunks(known, chunks);
    spend(known, is_granted ? chunks : 0);
    return is_granted;
}

bool huge_pages_vouch_for(enum region_use use, size_t bytes)
{
    struct evidence *known = &evidence[use];
    size_t chunks =
        align_up(bytes - size_min(bytes, known->vouched_bytes), CHUNK_BYTES) / CHUNK_BYTES;
    if (chunks > available_chunks(known, chunks))
        return false;
    spend(known, chunks);
    known->vouched_bytes += chunks * CHUNK_BYTES - bytes;
    return true;
}

bool huge_pages_suit(uintptr_t start, size_t bytes)
{
    return huge_pages_are_allowed() &&
           is_dense((struct stretch){align_down(start, UNIT_BYTES), start + bytes});
}

bool huge_pages_suit_growth(uintptr_t block, size_t old_bytes, size_t bytes)
{
    enum { MOST_GROWTH_FACTOR = 4 };
    return bytes / MOST_GROWTH_FACTOR <= old_bytes && huge_pages_suit(block, old_bytes);
}

void huge_pages_note_small(enum region_use use, uintptr_t start, size_t bytes)
{
    struct evidence *known = &evidence[use];
    bool is_complete = is_long_enough(known, known->latest);
    if (start != known->latest.end || is_complete) {
        if (is_complete)
            known->earlier = known->latest;
        known->latest.start = start;
    }
    known->latest.end = start + bytes;
}

static void read_if_within(struct evidence *known, struct stretch *probe, struct stretch range)
{
    if (probe->start < range.end && range.start < probe->end && !read_probe(known, *probe))
        *probe = (struct stretch){0};
}

void huge_pages_before_purge(uintptr_t start, size_t bytes)
{
    if (!huge_pages_are_allowed())
        return;
    for (enum region_use use = FOR_BIG_PAGES; use < REGION_USES; use++) {
        struct evidence *known = &evidence[use];
        read_if_within(known, &known->latest, (struct stretch){start, start + bytes});
        read_if_within(known, &known->earlier, (struct stretch){start, start + bytes});
    }
}

static bool may_be_full(const struct region *region, size_t chunk)
{
    return region->is_split[chunk] && !region->purges &&
           run_set_has_none(&region->free, chunk * CHUNK_UNITS, CHUNK_UNITS);
}

/* Pages that a fork shares do not count as written, since collapsing would copy them. */
static bool is_full(const struct region *region, size_t chunk)
{
    return residency_of_written(region_address(region, chunk * CHUNK_UNITS), CHUNK_BYTES) >=
           (size_t)CHUNK_BYTES / SIXTEENTHS * FULL_SIXTEENTHS;
}

void huge_pages_restore(int64_t now_ns)
{
    /* This is still several times as fast as khugepaged collapses them by default. */
    enum { LOOKS_PER_SECOND = 16, SECONDS_BETWEEN_ROUNDS = 10 };
    static size_t position; /* among the chunks of all regions */
    static int64_t next_ns;
    if (!huge_pages_are_allowed() || now_ns < next_ns)
        return;
    size_t end = region_count() * REGION_CHUNKS;
    for (int looks = 0; position < end && looks < LOOKS_PER_SECOND; position++) {
        struct region *region = region_at(position / REGION_CHUNKS);
        size_t chunk = position % REGION_CHUNKS;
        if (!may_be_full(region, chunk))
            continue;
        looks++;
        if (is_full(region, chunk))
            region_begin_huge_page(region, chunk);
    }
    position = position < end ? position : 0;
    next_ns = now_ns + (position ? 1 : SECONDS_BETWEEN_ROUNDS) * NS_PER_SECOND;
}
