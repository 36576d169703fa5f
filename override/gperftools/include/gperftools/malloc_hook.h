/* The functions of malloc_hook_c.h as a class: MallocHook::AddNewHook and so on. */
#ifndef HPROF_GPERFTOOLS_MALLOC_HOOK_H
#define HPROF_GPERFTOOLS_MALLOC_HOOK_H

#include "malloc_hook_c.h"

#define HPROF_FORWARD(Result, Verb, Kind)     \
    static Result Verb##Kind(Kind hook)       \
    {                                         \
        return MallocHook_##Verb##Kind(hook); \
    }

#define HPROF_HOOK(Kind)              \
    typedef MallocHook_##Kind Kind;   \
    HPROF_FORWARD(bool, Add, Kind)    \
    HPROF_FORWARD(bool, Remove, Kind) \
    HPROF_FORWARD(Kind, Set, Kind)

#define HPROF_REPLACEMENT(Kind)     \
    typedef MallocHook_##Kind Kind; \
    HPROF_FORWARD(bool, Set, Kind)  \
    HPROF_FORWARD(bool, Remove, Kind)

#pragma GCC visibility push(default)

class MallocHook
{
  public:
    HPROF_HOOK(NewHook)
    HPROF_HOOK(DeleteHook)

    HPROF_HOOK(PreMmapHook)
    HPROF_HOOK(MmapHook)
    HPROF_HOOK(MunmapHook)
    HPROF_HOOK(MremapHook)
    HPROF_HOOK(PreSbrkHook)
    HPROF_HOOK(SbrkHook)
    HPROF_REPLACEMENT(MmapReplacement)
    HPROF_REPLACEMENT(MunmapReplacement)

    static int GetCallerStackTrace(void **pcs, int capacity, int skip)
    {
        return MallocHook_GetCallerStackTrace(pcs, capacity, skip);
    }

    /* The system calls themselves. */
    static void *UnhookedMMap(void *start, size_t size, int protection, int flags, int descriptor,
                              off_t offset);
    static int UnhookedMUnmap(void *start, size_t size);
};

#pragma GCC visibility pop

#undef HPROF_FORWARD
#undef HPROF_HOOK
#undef HPROF_REPLACEMENT

#endif
