/* The calling thread's stack as return addresses, innermost first. C++ only.
 *
 * Each returns how many it stored. With a `skip` of 0 the first lies in the caller. Given a signal
 * handler's third argument as `context`, the first is the interrupted instruction and `skip` is not
 * used. Frame sizes are 0, which means unknown.
 *
 * Safe in signal handlers. */
#ifndef HPROF_GPERFTOOLS_STACKTRACE_H
#define HPROF_GPERFTOOLS_STACKTRACE_H

#pragma GCC visibility push(default)

int GetStackTrace(void **pcs, int capacity, int skip);
int GetStackTraceWithContext(void **pcs, int capacity, int skip, const void *context);
int GetStackFrames(void **pcs, int *sizes, int capacity, int skip);
int GetStackFramesWithContext(void **pcs, int *sizes, int capacity, int skip, const void *context);

#pragma GCC visibility pop

#endif
