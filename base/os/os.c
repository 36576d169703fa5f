#include "base/os/os.h"

#include "base/numbers.h"
#include "base/os/own_filters.h"
#include "base/os/vdso.h"

#include <errno.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

bool os_may_call(long number, long a, long b, long c, long d, long e, long f)
{
    return !own_filters_exist() || !own_filters_forbid(number, (long[]){a, b, c, d, e, f});
}

static NOINLINE long call_if_allowed(long number, long a, long b, long c, long d, long e, long f)
{
    return os_may_call(number, a, b, c, d, e, f) ? arch_syscall(number, a, b, c, d, e, f) : -EPERM;
}

/* Without a filter it needs no frame, which matters on a fiber's small stack. */
long os_call(long number, long a, long b, long c, long d, long e, long f)
{
    return UNLIKELY(own_filters_were_added) ? call_if_allowed(number, a, b, c, d, e, f)
                                            : arch_syscall(number, a, b, c, d, e, f);
}

size_t os_page_bytes(void)
{
    return (size_t)getpagesize();
}

typedef int clock_reader(clockid_t clock, struct timespec *now);

static int read_clock_by_call(clockid_t clock, struct timespec *now)
{
    return (int)OS_CALL(SYS_clock_gettime, clock, now);
}

static clock_reader *_Atomic fastest;

void os_clock_avoid_vdso(void)
{
    fastest = read_clock_by_call;
}

static clock_reader *reader_of(clockid_t clock)
{
    /* For these, the vDSO would make the call, unseen by OS_CALL. */
    if (clock < 0 || clock == CLOCK_THREAD_CPUTIME_ID || clock == CLOCK_PROCESS_CPUTIME_ID)
        return read_clock_by_call;
    if (!fastest)
        atomic_compare_exchange_strong(&fastest, &(clock_reader *){NULL},
                                       (clock_reader *)vdso_find(ARCH_VDSO_CLOCK_NAME)
                                           ?: read_clock_by_call);
    return fastest;
}

int64_t os_clock_ns(clockid_t clock)
{
    struct timespec now = {0};
    reader_of(clock)(clock, &now);
    return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

int64_t os_children_cpu_ns(void)
{
    struct rusage usage = {0};
    OS_CALL(SYS_getrusage, RUSAGE_CHILDREN, &usage);
    return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * NS_PER_SECOND +
           (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * NS_PER_US;
}

unsigned os_user_id(void)
{
    return (unsigned)OS_CALL(SYS_geteuid);
}

bool os_process_exists(int id)
{
    return id > 0 && OS_CALL(SYS_kill, id, 0) != -ESRCH;
}

int os_process_group_id(void)
{
    return (int)OS_CALL(SYS_getpgid, 0);
}

int os_process_id(void)
{
    return (int)OS_CALL(SYS_getpid);
}

int os_thread_id(void)
{
    return (int)OS_CALL(SYS_gettid);
}

size_t os_cpu_count(void)
{
    cpu_set_t cpus = {0};
    /* It fails only where there are more than the set holds. */
    return OS_CALL(SYS_sched_getaffinity, 0, sizeof cpus, &cpus) < 0 ? CPU_SETSIZE
                                                                     : (size_t)CPU_COUNT(&cpus);
}

void os_host_name(char name[OS_HOST_NAME_BYTES])
{
    struct utsname system = {0};
    _Static_assert(sizeof system.nodename == OS_HOST_NAME_BYTES, "the kernel's size");
    OS_CALL(SYS_uname, &system);
    memcpy(name, system.nodename, OS_HOST_NAME_BYTES);
}

unsigned os_cpu_number(void)
{
    int saved_errno = errno, cpu = sched_getcpu();
    errno = saved_errno;
    return cpu > 0 ? (unsigned)cpu : 0;
}

void *os_map(size_t bytes)
{
    long start =
        OS_CALL(SYS_mmap, 0, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    return start < 0 ? NULL : (void *)start;
}

void os_unmap(void *start, size_t bytes)
{
    OS_CALL(SYS_munmap, start, bytes);
}

bool os_has_mixed_ids(void)
{
    return OS_CALL(SYS_getuid) != os_user_id() || OS_CALL(SYS_getgid) != OS_CALL(SYS_getegid);
}
