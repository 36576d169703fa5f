/* The first step of malloc/sites.h's fast path, where Python may run. Any thread. */
#pragma once

#include "malloc/sites.h"
#include "sampler/python/site.h"

/* Calls no function. SITE_NONE means that python_sites_find must be asked. Both need
 * python_has_sites. */
ALWAYS_INLINE site_id python_sites_find_quickly(size_t size, uintptr_t pc,
                                                enum python_site_path path)
{
    return LIKELY(sites_path_is_open(size)) ? python_site_find_quickly(pc, path) : SITE_NONE;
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
