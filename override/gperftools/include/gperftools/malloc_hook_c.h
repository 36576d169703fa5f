/* Functions of the program's that see every allocation and every free. Any thread may add or remove
 * one, also from inside a hook. With none installed, the allocator pays nothing for them.
 *
 * Add and Remove return 0 on failure. Set replaces the hook that Set installed before, if any, and
 * returns it. A hook may still run in other threads just after its removal. */
#ifndef HPROF_GPERFTOOLS_MALLOC_HOOK_C_H
#define HPROF_GPERFTOOLS_MALLOC_HOOK_C_H

#include <stddef.h>
#include <sys/types.h>

#pragma GCC visibility push(default)
#ifdef __cplusplus
extern "C" {
#endif

#define HPROF_DECLARE_HOOK(Kind)                         \
    int MallocHook_Add##Kind(MallocHook_##Kind hook);    \
    int MallocHook_Remove##Kind(MallocHook_##Kind hook); \
    MallocHook_##Kind MallocHook_Set##Kind(MallocHook_##Kind hook)

/* Up to seven of each can be added. A realloc is a free and an allocation. */
typedef void (*MallocHook_NewHook)(const void *block, size_t size);
typedef void (*MallocHook_DeleteHook)(const void *block);

HPROF_DECLARE_HOOK(NewHook);
HPROF_DECLARE_HOOK(DeleteHook);

/* Inside a hook: the stack of the call to the allocator. `skip` is not needed, and not used. */
int MallocHook_GetCallerStackTrace(void **pcs, int capacity, int skip);

/* The rest cannot be installed, as in current gperftools: each function returns 0. */
typedef void (*MallocHook_PreMmapHook)(const void *start, size_t size, int protection, int flags,
                                       int descriptor, off_t offset);
typedef void (*MallocHook_MmapHook)(const void *result, const void *start, size_t size,
                                    int protection, int flags, int descriptor, off_t offset);
typedef void (*MallocHook_MunmapHook)(const void *start, size_t size);
typedef void (*MallocHook_MremapHook)(const void *result, const void *old_start, size_t old_size,
                                      size_t new_size, int flags, const void *new_start);
typedef void (*MallocHook_PreSbrkHook)(ptrdiff_t increment);
typedef void (*MallocHook_SbrkHook)(const void *result, ptrdiff_t increment);
typedef int (*MallocHook_MmapReplacement)(const void *start, size_t size, int protection, int flags,
                                          int descriptor, off_t offset, void **result);
typedef int (*MallocHook_MunmapReplacement)(const void *start, size_t size, int *result);

HPROF_DECLARE_HOOK(PreMmapHook);
HPROF_DECLARE_HOOK(MmapHook);
HPROF_DECLARE_HOOK(MunmapHook);
HPROF_DECLARE_HOOK(MremapHook);
HPROF_DECLARE_HOOK(PreSbrkHook);
HPROF_DECLARE_HOOK(SbrkHook);

int MallocHook_SetMmapReplacement(MallocHook_MmapReplacement hook);
int MallocHook_RemoveMmapReplacement(MallocHook_MmapReplacement hook);
int MallocHook_SetMunmapReplacement(MallocHook_MunmapReplacement hook);
int MallocHook_RemoveMunmapReplacement(MallocHook_MunmapReplacement hook);

#undef HPROF_DECLARE_HOOK

#ifdef __cplusplus
}
#endif
#pragma GCC visibility pop

#endif
