/* The first step of malloc/sites.h's fast path, where Python may run. Any thread. */
#pragma once

#include "malloc/sites.h"
#include "sampler/python/site.h"

/* For Python's first thread; calls no function. SITE_NONE means that python_sites_find must be
 * asked. All three need python_has_sites. */
ALWAYS_INLINE site_id python_sites_find_quickly(size_t size, uintptr_t pc,
                                                enum python_site_path path)
{
    return LIKELY(sites_path_is_open(size)) ? python_site_find_quickly(pc, path) : SITE_NONE;
}

/* The same for other threads than the first, with one call. */
ALWAYS_INLINE site_id python_sites_find_with_gil(size_t size, uintptr_t pc,
                                                 enum python_site_path path)
{
    site_id site = python_site_find_with_gil(pc, path);
    return LIKELY(sites_path_is_open(size)) ? site : SITE_NONE;
}

ALWAYS_INLINE site_id python_sites_find(size_t size, struct call_site call)
{
    if (UNLIKELY(!sites_path_is_open(size)))
        return SITE_NONE;
    if (python_is_the_caller(call.pc))
        return python_site_find(call.pc) ?: sites_find_quickly(size, call);
    site_id native = sites_find_quickly(size, call);
    return python_site_find(native) ?: native;
}

ALWAYS_INLINE site_id any_sites_find(size_t size, struct call_site call)
{
    return UNLIKELY(python_has_sites()) ? python_sites_find(size, call)
                                        : sites_find_quickly(size, call);
}
