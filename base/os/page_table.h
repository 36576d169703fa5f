/* Asks the kernel which pages of this process hold anything. Safe in signal handlers, given a side
 * stack's room. */
#pragma once

#include "base/own_memory.h"

#include <stdbool.h>

struct page_table {
    int file;            /* /proc's pagemap, which a process that is not dumpable cannot open */
    bool skips_holes;    /* from Linux 6.7 on, a query costs nothing for unused address space */
    bool allows_mincore; /* there is no call filter */
    bool has_swap;       /* or may have */
};

struct page_query {
    uintptr_t start, end; /* need not be aligned, and the visits stay within them */
    bool is_shared;       /* of the mapping */
    bool may_be_swapped;
    /* Private pages that another process maps too may be left out, as those of a fork's parent. */
    bool wants_only_unshared;
    size_t most_bytes; /* the search may end once it has found so much */
    address_range_visitor *visit;
    void *context;
};

struct page_table page_table_open(void);
void page_table_close(struct page_table *table);

/* Whether page_table_each_used can do better than to visit the whole range. */
bool page_table_knows(const struct page_table *table, bool may_be_swapped);

/* Visits runs of pages that the process has touched, in no particular order. It may leave out those
 * that were only read. */
void page_table_each_used(const struct page_table *table, const struct page_query *query);

/* The same by mincore, which also shows the shared pages that only other processes have touched.
 * False, with nothing visited, if that call is not allowed or would miss swapped pages. */
bool page_table_each_resident(const struct page_table *table, const struct page_query *query);

/* Whether the kernel makes processes share pages of equal contents. */
bool page_table_merges_pages(void);
