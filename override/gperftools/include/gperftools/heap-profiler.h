/* gperftools' interface to the heap profiler. Any thread may call these, with no variable set. */
#ifndef HPROF_GPERFTOOLS_HEAP_PROFILER_H
#define HPROF_GPERFTOOLS_HEAP_PROFILER_H

#include <stddef.h>

#pragma GCC visibility push(default)
#ifdef __cplusplus
extern "C" {
#endif

/* Counts from zero; dumps are PREFIX.NNNN.heap. Does nothing if the profiler runs already. */
void HeapProfilerStart(const char *prefix);
int IsHeapProfilerRunning(void);

/* Writes no dump. */
void HeapProfilerStop(void);

/* Writes the next dump, and stores the reason in it. */
void HeapProfilerDump(const char *reason);

/* The profile in gperftools' text form, empty while the profiler is off. The caller frees it. */
char *GetHeapProfile(void);

#ifdef __cplusplus
}
#endif
#pragma GCC visibility pop

#endif
