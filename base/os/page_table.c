#include "base/os/page_table.h"

#include "base/numbers.h"
#include "base/os/call_filter.h"
#include "base/os/descriptor.h"
#include "base/os/os.h"
#include "base/os/pagemap_bits.h"

#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/sysinfo.h>

/* The kernel's PAGEMAP_SCAN, which older headers lack. */
struct scan_run {
    uint64_t start, end, categories;
};
struct scan_request {
    uint64_t size, flags, start, end, walk_end, runs, run_limit, page_limit;
    uint64_t inverted, all_of, any_of, reported;
};
#define SCAN_COMMAND _IOWR('f', 16, struct scan_request)
enum { SCAN_FILE = 1 << 2, SCAN_PRESENT = 1 << 3, SCAN_SWAPPED = 1 << 4, SCAN_ZERO = 1 << 5 };

enum { PAGES_PER_QUERY = 4096, RUNS_PER_QUERY = 256 };

struct page_table page_table_open(void)
{
    struct page_table table = {.file = descriptor_open("/proc/thread-self/pagemap", O_RDONLY),
                               .allows_mincore = !os_has_call_filter()};
    struct scan_request nothing = {.size = sizeof nothing};
    table.skips_holes = OS_CALL(SYS_ioctl, table.file, SCAN_COMMAND, &nothing) == 0;
    struct sysinfo system = {0};
    table.has_swap =
        !table.allows_mincore || OS_CALL(SYS_sysinfo, &system) != 0 || system.totalswap != 0;
    return table;
}

void page_table_close(struct page_table *table)
{
    if (table->file >= 0)
        descriptor_close(table->file);
    table->file = -1;
}

static bool can_use_mincore(const struct page_table *table, bool may_be_swapped)
{
    return table->allows_mincore && !(table->has_swap && may_be_swapped);
}

bool page_table_knows(const struct page_table *table, bool may_be_swapped)
{
    return table->file >= 0 || can_use_mincore(table, may_be_swapped);
}

static void visit_run(const struct page_query *query, uintptr_t start, uintptr_t end)
{
    query->visit(size_max(start, query->start), size_min(end, query->end), query->context);
}

/* `used` has a byte for each page from `start` on, of which the low bit counts. */
static void visit_used(const struct page_query *query, uintptr_t start, const uint8_t *used,
                       size_t pages)
{
    static const uint8_t none[PAGES_PER_QUERY];
    const size_t page_bytes = os_page_bytes();
    if (!memcmp(used, none, pages))
        return;
    for (size_t page = 0; page < pages; page++) {
        size_t first = page;
        while (page < pages && (used[page] & 1))
            page++;
        if (page > first)
            visit_run(query, start + first * page_bytes, start + page * page_bytes);
    }
}

/* Returns a lower bound on what the kernel counts as resident or swapped here. It does not count
 * the zero page, which is never exclusive. */
static size_t read_entries(const struct page_table *table, const struct page_query *query,
                           uintptr_t start, size_t pages)
{
    uint64_t entries[PAGES_PER_QUERY];
    uint8_t used[PAGES_PER_QUERY];
    size_t bytes = pages * sizeof *entries, offset = start / os_page_bytes() * sizeof *entries;
    memset(entries, 0, bytes);
    if (OS_CALL(SYS_pread64, table->file, entries, bytes, offset) != (long)bytes) {
        visit_run(query, start, start + pages * os_page_bytes());
        return 0;
    }
    const uint64_t unshared = PAGEMAP_EXCLUSIVE | PAGEMAP_SWAPPED;
    const uint64_t wanted = query->wants_only_unshared && !query->is_shared
                                ? unshared
                                : PAGEMAP_PRESENT | PAGEMAP_SWAPPED;
    size_t counted = 0;
    for (size_t i = 0; i < pages; i++) {
        used[i] = (entries[i] & wanted) != 0;
        counted += (entries[i] & unshared) != 0;
    }
    visit_used(query, start, used, pages);
    return counted * os_page_bytes();
}

/* Goes inwards from both ends, which is where programs begin to use a reservation. */
static void read_range(const struct page_table *table, const struct page_query *query,
                       uintptr_t start, uintptr_t end)
{
    size_t found_bytes = 0;
    for (bool takes_low = true; start < end && found_bytes < query->most_bytes; takes_low ^= true) {
        size_t bytes = size_min(end - start, PAGES_PER_QUERY * os_page_bytes());
        found_bytes +=
            read_entries(table, query, takes_low ? start : end - bytes, bytes / os_page_bytes());
        start += takes_low ? bytes : 0;
        end -= takes_low ? 0 : bytes;
    }
}

/* Returns how far it got. */
static uintptr_t scan_range(const struct page_table *table, const struct page_query *query,
                            uintptr_t start, uintptr_t end)
{
    /* In a private mapping, a page that is still the file's has not been written. */
    const uint64_t unwritten = query->is_shared ? 0 : SCAN_FILE | SCAN_ZERO;
    for (long count = RUNS_PER_QUERY; count == RUNS_PER_QUERY;) {
        struct scan_run runs[RUNS_PER_QUERY];
        struct scan_request request = {.size = sizeof request,
                                       .start = start,
                                       .end = end,
                                       .runs = (uintptr_t)runs,
                                       .run_limit = RUNS_PER_QUERY,
                                       .inverted = unwritten,
                                       .all_of = unwritten,
                                       .any_of = SCAN_PRESENT | SCAN_SWAPPED,
                                       .reported = SCAN_PRESENT};
        memset(runs, 0, size_min((end - start) / os_page_bytes(), RUNS_PER_QUERY) * sizeof *runs);
        if ((count = OS_CALL(SYS_ioctl, table->file, SCAN_COMMAND, &request)) < 0)
            return start;
        for (const struct scan_run *run = runs; run < runs + count; start = run++->end) {
            if (query->wants_only_unshared)
                read_range(table, query, run->start, run->end);
            else
                visit_run(query, run->start, run->end);
        }
    }
    return end;
}

bool page_table_each_resident(const struct page_table *table, const struct page_query *query)
{
    if (!can_use_mincore(table, query->may_be_swapped))
        return false;
    const size_t page_bytes = os_page_bytes();
    const uintptr_t end = align_up(query->end, page_bytes);
    for (uintptr_t start = align_down(query->start, page_bytes); start < end;) {
        size_t pages = size_min((end - start) / page_bytes, PAGES_PER_QUERY);
        uint8_t used[PAGES_PER_QUERY];
        memset(used, 0, pages);
        if (OS_CALL(SYS_mincore, start, pages * page_bytes, used) != 0)
            memset(used, 1, pages);
        visit_used(query, start, used, pages);
        start += pages * page_bytes;
    }
    return true;
}

void page_table_each_used(const struct page_table *table, const struct page_query *query)
{
    uintptr_t start = align_down(query->start, os_page_bytes());
    uintptr_t end = align_up(query->end, os_page_bytes());
    /* Only the entries show what is shared, and a short range takes one read of them anyway. */
    bool is_one_read =
        query->wants_only_unshared && end - start <= PAGES_PER_QUERY * os_page_bytes();
    if (table->skips_holes && !is_one_read)
        start = scan_range(table, query, start, end);
    if (table->file >= 0)
        read_range(table, query, start, end);
    else if (query->most_bytes && !page_table_each_resident(table, query))
        visit_run(query, start, end);
}

bool page_table_merges_pages(void)
{
    char pages = '0';
    int file = descriptor_open("/sys/kernel/mm/ksm/pages_shared", O_RDONLY);
    if (file >= 0) {
        OS_CALL(SYS_read, file, &pages, sizeof pages);
        descriptor_close(file);
    }
    return pages != '0';
}
