#include "base/os/timers.h"

#include "base/numbers.h"
#include "base/os/call_filter.h"
#include "base/os/os.h"
#include "base/os/whole_file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/utsname.h>

/* How the kernel packs a CPU clock's id. */
enum { CLOCK_OF_THREAD = 4, CLOCK_OWNER_SHIFT = 3 };

enum { DECIMAL = 10 };

static struct timespec timespec_of(int64_t ns)
{
    return (struct timespec){ns / NS_PER_SECOND, ns % NS_PER_SECOND};
}

static int64_t ns_of(struct timespec time)
{
    return time.tv_sec * NS_PER_SECOND + time.tv_nsec;
}

clockid_t os_thread_clock(int thread_id, enum os_cpu_clock kind)
{
    return (clockid_t)(~(unsigned)thread_id << CLOCK_OWNER_SHIFT | CLOCK_OF_THREAD | kind);
}

/* After a raw clone, libc still has the parent's id for the first thread. */
static struct {
    pthread_t thread;
    int libc_id, id;
} first;

int os_correct_thread_id(pthread_t thread, int libc_id)
{
    return thread == first.thread && libc_id == first.libc_id ? first.id : libc_id;
}

static int uncorrected_id_of(pthread_t thread)
{
    clockid_t clock = 0;
    pthread_getcpuclockid(thread, &clock);
    return ~(clock >> CLOCK_OWNER_SHIFT);
}

int os_libc_id_of(pthread_t thread)
{
    return os_correct_thread_id(thread, uncorrected_id_of(thread));
}

int os_libc_thread_id(void)
{
    return os_libc_id_of(pthread_self());
}

void os_libc_thread_id_after_fork_in_child(void)
{
    first.thread = pthread_self();
    first.libc_id = uncorrected_id_of(first.thread);
    first.id = os_process_id();
}

int64_t os_tick_ns(void)
{
    struct timespec tick = {0};
    OS_CALL(SYS_clock_getres, CLOCK_MONOTONIC_COARSE, &tick);
    return ns_of(tick);
}

int os_timer_create(clockid_t clock, int thread_id, int signal, void *tag)
{
    struct sigevent event = {
        .sigev_notify = SIGEV_THREAD_ID,
        .sigev_signo = signal,
        .sigev_value.sival_ptr = tag,
        ._sigev_un._tid = thread_id,
    };
    int timer = 0;
    long error = OS_CALL(SYS_timer_create, clock, &event, &timer);
    return error ? (int)error : timer;
}

void os_timer_start(int timer, int64_t first_ns, int64_t interval_ns)
{
    struct itimerspec value = {timespec_of(interval_ns), timespec_of(first_ns)};
    OS_CALL(SYS_timer_settime, timer, 0, &value, NULL);
}

int64_t os_timer_stop(int timer)
{
    struct itimerspec old = {0};
    OS_CALL(SYS_timer_settime, timer, 0, &(struct itimerspec){0}, &old);
    return ns_of(old.it_value);
}

void os_timer_delete(int timer)
{
    OS_CALL(SYS_timer_delete, timer);
}

/* Moves past the next such key and its number. The text becomes NULL if there is none. */
static long take_number(char **text, const char *key)
{
    *text = *text ? strstr(*text, key) : NULL;
    return *text ? strtol(*text + strlen(key), text, DECIMAL) : 0;
}

static void postpone(int timer, int64_t least_ns)
{
    struct itimerspec value = {0};
    OS_CALL(SYS_timer_gettime, timer, &value);
    if (ns_of(value.it_interval) && ns_of(value.it_value) < least_ns)
        os_timer_start(timer, least_ns, ns_of(value.it_interval));
}

void os_timers_postpone_others(int signal)
{
    enum { LIST_LIMIT_BYTES = 16 * MIB, CLOCK_KIND_MASK = (1 << CLOCK_OWNER_SHIFT) - 1 };
    enum { LEAST_TICKS = 4 }; /* a virtual machine's late ticks come in a burst */
    struct own_array list = {0};
    /* On older kernels the sampler holds a thread's timer while it waits, and this could undo that.
     */
    bool has_list = !os_cpu_timers_interrupt_calls() &&
                    whole_file_read("/proc/self/timers", LIST_LIMIT_BYTES, &list) == 0;
    int64_t least_ns = LEAST_TICKS * os_tick_ns();
    int caller_id = os_thread_id();
    for (char *text = has_list ? list.data : NULL; text;) {
        long timer = take_number(&text, "ID: "), sent = take_number(&text, "signal: ");
        long target = take_number(&text, "id."), clock = take_number(&text, "ClockID: ");
        /* libc makes no clock of ticks, so no timer of the program's is among these. */
        if (text && sent == signal && target != caller_id && clock < 0 &&
            (clock & CLOCK_KIND_MASK) == (CLOCK_OF_THREAD | OS_CLOCK_ALL_TICKS))
            postpone((int)timer, least_ns);
    }
    own_array_free(&list);
}

bool os_cpu_timers_interrupt_calls(void)
{
    enum { FIRST_GOOD_MAJOR = 5 };
    struct utsname system = {0};
    OS_CALL(SYS_uname, &system);
    char *end = NULL;
    long major = strtol(system.release, &end, DECIMAL);
    long minor = *end ? strtol(end + 1, NULL, DECIMAL) : 0;
    return major < FIRST_GOOD_MAJOR ||
           (major == FIRST_GOOD_MAJOR && minor < ARCH_FIRST_LINUX_5_WITH_DEFERRED_TIMERS);
}

static struct timeval timeval_of(int64_t ns)
{
    return (struct timeval){ns / NS_PER_SECOND, ns % NS_PER_SECOND / NS_PER_US};
}

int os_itimer_start(int64_t interval_ns)
{
    struct itimerval old = {0}, value = {timeval_of(interval_ns), timeval_of(interval_ns)};
    OS_CALL(SYS_getitimer, ITIMER_PROF, &old);
    if (timerisset(&old.it_value))
        return -EBUSY;
    return (int)OS_CALL(SYS_setitimer, ITIMER_PROF, &value, NULL);
}

void os_itimer_stop(int64_t interval_ns)
{
    struct itimerval found = {0};
    struct timeval interval = timeval_of(interval_ns);
    OS_CALL(SYS_getitimer, ITIMER_PROF, &found);
    if (timercmp(&found.it_interval, &interval, ==))
        OS_CALL(SYS_setitimer, ITIMER_PROF, &(struct itimerval){0}, NULL);
}

static long send_signals(long descriptor, int thread_id, int signal)
{
    struct f_owner_ex owner = {F_OWNER_TID, thread_id};
    long error = OS_CALL(SYS_fcntl, descriptor, F_SETOWN_EX, &owner);
    if (!error)
        error = OS_CALL(SYS_fcntl, descriptor, F_SETSIG, signal);
    if (!error)
        error = OS_CALL(SYS_fcntl, descriptor, F_SETFL, O_ASYNC);
    return error;
}

static long map_and_enable(long descriptor, int limit, void **page)
{
    long start = OS_CALL(SYS_mmap, 0, os_page_bytes(), PROT_READ, MAP_SHARED, descriptor);
    if (start < 0)
        return start;
    long error = limit ? OS_CALL(SYS_ioctl, descriptor, PERF_EVENT_IOC_REFRESH, limit)
                       : OS_CALL(SYS_ioctl, descriptor, PERF_EVENT_IOC_ENABLE);
    if (error)
        os_perf_timer_delete((void *)start);
    else
        *page = (void *)start;
    return error;
}

int os_perf_timer_create(int thread_id, int signal, int64_t period_ns, int limit, void **page)
{
    if (os_has_call_filter())
        return -EPERM;
    struct perf_event_attr event = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof event,
        .config = PERF_COUNT_SW_TASK_CLOCK,
        .sample_period = (uint64_t)period_ns,
        .disabled = 1,
        /* A signal raised inside a system call would interrupt it. */
        .exclude_kernel = 1,
        .exclude_hv = 1,
        /* A child that another thread forks just now shares the descriptor, and so the event. */
        .remove_on_exec = 1,
    };
    long descriptor = OS_CALL(SYS_perf_event_open, &event, thread_id, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (descriptor < 0)
        return (int)descriptor;
    long error = send_signals(descriptor, thread_id, signal);
    if (!error)
        error = map_and_enable(descriptor, limit, page);
    OS_CALL(SYS_close, descriptor);
    return (int)error;
}

void os_perf_timer_delete(void *page)
{
    os_unmap(page, os_page_bytes());
}
