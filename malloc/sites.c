#include "malloc/sites.h"

site_finder *_Atomic sites_finder;
site_refiner *_Atomic sites_refiner;
__thread unsigned sampling_pauses;
uint32_t sites_stamp = TRAILER_SEAL;

void malloc_age_sites(void)
{
    sites_stamp = (sites_stamp + (1U << TRAILER_SEAL_BITS)) % (1U << TRAILER_STAMP_BITS);
}

void sites_record(void *block, size_t size, bool is_sampled, const struct call_site *call)
{
    site_finder *finder = atomic_load_explicit(&sites_finder, memory_order_relaxed);
    struct heap *heap = current_heap;
    /* A closed path may stand for a cache that is out of date. */
    bool is_open = atomic_load_explicit(&heap->sited_limit_bytes, memory_order_relaxed);
    struct span *span = page_map_known_span((uintptr_t)block);
    if (is_sampled && (!is_open || span->kind == SPAN_PAGE)) {
        /* The finder must see all of the loader's calls while a cache is in use. */
        if (is_open)
            finder(call, NULL);
        return;
    }
    /* The pause keeps a signal handler that allocates away from a cache that is changing. */
    bool may_use_cache = !sampling_pauses++ && is_open;
    atomic_signal_fence(memory_order_seq_cst);
    site_refiner *refiner = is_sampled || sampling_pauses > 1
                                ? NULL
                                : atomic_load_explicit(&sites_refiner, memory_order_relaxed);
    site_id site = refiner ? refiner(call, SITE_NONE) : SITE_NONE;
    if (!site) {
        site = site_cache_find(may_use_cache ? &heap->sites : NULL, finder, call);
        site = refiner ? refiner(call, site) : site;
    }
    atomic_signal_fence(memory_order_seq_cst);
    /* Such a block is hprof's own, not the program's. */
    if (--sampling_pauses)
        site = SITE_NONE;
    if (span->kind != SPAN_PAGE)
        span->large.trailer = sites_trailer(0, site);
    else
        sites_write_trailer(block, span->block_bytes, size, site);
}
