/* The OS seam: the files of this folder wrap what the library asks of Linux.
 * These calls keep errno, are no cancellation points, and are safe in signal handlers. */
#pragma once

#include "base/arch/arch.h"

#include <stdbool.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <time.h>

/* OS_CALL(SYS_write, fd, data, size) returns the result, or -errno. A call for which a filter of
 * the program's own would kill is not made, and gives -EPERM. */
#define OS_CALL(...) OS_CALL_PADDED(os_call, __VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define OS_CALL_PADDED(function, number, a, b, c, d, e, f, ...) \
    function(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
long os_call(long number, long a, long b, long c, long d, long e, long f);

/* Whether OS_CALL would make it: for a call that hprof leaves to libc. */
#define OS_MAY_CALL(...) OS_CALL_PADDED(os_may_call, __VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
bool os_may_call(long number, long a, long b, long c, long d, long e, long f);

/* For the wrappers of libc's functions: the call is the program's, and none of hprof's own. */
#define OS_PASS_ON(...) OS_CALL_PADDED(arch_syscall, __VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)

size_t os_page_bytes(void);
int64_t os_clock_ns(clockid_t clock);
/* Before the program makes the CPU's time counter fault, which the vDSO reads. */
void os_clock_avoid_vdso(void);
/* Of those that have ended and been waited for. */
int64_t os_children_cpu_ns(void);
int os_process_id(void);
/* The effective one. */
unsigned os_user_id(void);
int os_process_group_id(void);
bool os_process_exists(int id);
int os_thread_id(void);
/* How many the calling thread may run on. */
size_t os_cpu_count(void);
enum { OS_HOST_NAME_BYTES = 65 };
void os_host_name(char name[OS_HOST_NAME_BYTES]);
/* Where the thread ran a moment ago, or 0. Only a hint, for choosing data that is in its cache. */
unsigned os_cpu_number(void);

/* Zeroed, writable, private memory, or NULL. Code above the allocator uses own_memory.h. */
void *os_map(size_t bytes);
void os_unmap(void *start, size_t bytes);

/* Whether the effective user or group is not the real one. */
bool os_has_mixed_ids(void);
