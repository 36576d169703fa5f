/* hprof's C API. Link with `pkg-config --libs hprof`.
 *
 * Any thread may call these at any moment, with no variable set. hprof_dump, hprof_stop and
 * hprof_get_stats are also safe in signal handlers. Those that return an int return 0, or -1 on
 * failure; where a file is at fault, a line on standard error gives the cause. errno is kept. */
#ifndef HPROF_H
#define HPROF_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define HPROF_API __attribute__((visibility("default")))

/* Profilers. hprof_dump and hprof_stop take either, or both ORed together. */
enum { HPROF_CPU = 1, HPROF_HEAP = 2 };

/* Starts one profiler, counting from zero. The name is what CPUPROFILE or HEAPPROFILE would be.
 * A missing folder is made. Fails if that profiler runs already, or if the file cannot be written.
 */
HPROF_API int hprof_start(unsigned profiler, const char *name);

/* Writes the profiles now; the reason, which may be NULL, is stored in them. Fails if none of the
 * profilers runs, or if a file could not be written. */
HPROF_API int hprof_dump(unsigned profilers, const char *reason);

/* Writes the profiles as hprof_dump does, and stops. */
HPROF_API int hprof_stop(unsigned profilers);

struct hprof_leaks {
    uint64_t bytes;
    uint64_t blocks;
};

/* Scans for leaks now, prints the report, and stores the totals unless `leaks` is NULL. Fails only
 * if the scan could not run. Every leak has a stack under HEAPCHECK=local or normal. */
HPROF_API int hprof_check_leaks(struct hprof_leaks *leaks);

/* Writes a profile of which variables hold the heap now, as `hprof holders --output=PATH` does. It
 * runs the hprof program; where that is missing, it fails and leaves PATH.graph for it. */
HPROF_API int hprof_dump_holders(const char *path);

/* The block that holds this address, and all that it reaches, is no leak. */
HPROF_API int hprof_ignore_object(const void *address);
HPROF_API int hprof_unignore_object(const void *address);

/* What the calling thread allocates between these two is no leak. Scopes nest. */
HPROF_API void hprof_ignore_begin(void);
HPROF_API void hprof_ignore_end(void);

struct hprof_stats {
    size_t live_bytes;     /* blocks that the program holds, at their block sizes */
    size_t free_bytes;     /* memory that the allocator keeps for reuse */
    size_t released_bytes; /* address space that it has given back to the kernel */
    uint64_t cpu_samples;  /* taken by the running CPU profiler */
    unsigned running;      /* HPROF_CPU and HPROF_HEAP */
};

HPROF_API void hprof_get_stats(struct hprof_stats *stats);

/* Labels the calling thread's CPU and heap samples from now on; a NULL value removes the label. The
 * text is copied. Fails if there are too many labels, or they are too long. */
HPROF_API int hprof_set_label(const char *key, const char *value);

#ifdef __cplusplus
}
#endif

#endif
