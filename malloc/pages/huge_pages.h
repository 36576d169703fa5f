/* Decides which chunks get huge pages. They fill several times faster than small ones, but make all
 * of a chunk resident, so they are for programs that touch what they allocate. A chunk left on
 * small pages now and then, the probe, shows whether this one does. Needs the page heap's lock. */
#pragma once

#include "malloc/pages/region.h"

/* Call before taking these free units. Memory that was asked for zeroed may be meant to stay
 * untouched. */
void huge_pages_before_use(struct region *region, size_t first, size_t units, bool zeroed);

/* Call before purging these units, or the kernel would in time fill the holes in their chunks. */
void huge_pages_before_purge(struct region *region, size_t first, size_t units);

void huge_pages_before_unmap(struct region *region);
