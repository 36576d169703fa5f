#include "base/os/os.h"

#include "base/numbers.h"

#include <errno.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <unistd.h>

size_t os_page_bytes(void)
{
    return (size_t)getpagesize();
}

int64_t os_clock_ns(clockid_t clock)
{
    int saved_errno = errno;
    struct timespec now = {0};
    clock_gettime(clock, &now);
    errno = saved_errno;
    return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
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
