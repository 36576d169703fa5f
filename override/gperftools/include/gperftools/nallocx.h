/* How big a block would be, without allocating it. */
#ifndef HPROF_GPERFTOOLS_NALLOCX_H
#define HPROF_GPERFTOOLS_NALLOCX_H

#include <stddef.h>

/* The flags for an alignment of 1 << log2 bytes. */
#define MALLOCX_LG_ALIGN(log2) ((int)(log2))

#pragma GCC visibility push(default)
#ifdef __cplusplus
extern "C" {
#endif

/* Both return 0 if no such block can exist. */
size_t nallocx(size_t size, int flags);
size_t tc_nallocx(size_t size, int flags);

#ifdef __cplusplus
}
#endif
#pragma GCC visibility pop

#endif
