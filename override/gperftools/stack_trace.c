#include "override/gperftools/stack_trace.h"

#include "base/compiler.h"
#include "override/gperftools/include/gperftools/profiler.h"
#include "sampler/stack/capture.h"

#include <string.h>

int stack_trace_from(const struct call_site *site, void **pcs, int capacity, int skip)
{
    if (capacity <= 0)
        return 0;
    return (int)stack_capture_pcs(site, skip > 0 ? (size_t)skip : 0, pcs, (size_t)capacity);
}

/* Callers pass a skip that allows for the handler's frames, which a context does not have. */
static int trace(const struct call_site *site, void **pcs, int *sizes, int capacity, int skip,
                 const void *context)
{
    int depth = context && capacity > 0
                    ? (int)stack_capture_signal_pcs(context, 0, pcs, (size_t)capacity)
                    : stack_trace_from(site, pcs, capacity, skip);
    if (sizes)
        memset(sizes, 0, (size_t)depth * sizeof *sizes);
    return depth;
}

int ProfilerGetStackTrace(void **pcs, int capacity, int skip, const void *context)
{
    return trace(&CALL_SITE(), pcs, NULL, capacity, skip, context);
}

/* The functions of stacktrace.h, which have C++ linkage. */

EXPORT int _Z13GetStackTracePPvii(void **pcs, int capacity, int skip)
{
    return trace(&CALL_SITE(), pcs, NULL, capacity, skip, NULL);
}

EXPORT int _Z24GetStackTraceWithContextPPviiPKv(void **pcs, int capacity, int skip,
                                                const void *context)
    ALIAS_OF(ProfilerGetStackTrace);

EXPORT int _Z14GetStackFramesPPvPiii(void **pcs, int *sizes, int capacity, int skip)
{
    return trace(&CALL_SITE(), pcs, sizes, capacity, skip, NULL);
}

EXPORT int _Z25GetStackFramesWithContextPPvPiiiPKv(void **pcs, int *sizes, int capacity, int skip,
                                                   const void *context)
{
    return trace(&CALL_SITE(), pcs, sizes, capacity, skip, context);
}
