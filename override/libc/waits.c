/* Wrappers of the blocking calls that the kernel does not restart after a signal. The wall clock of
 * CPUPROFILE_REALTIME is held during them. And a program that mostly waits takes few samples, so
 * files that are due get written as a wait ends. Not as it begins: a signal that is meant to end
 * the wait would arrive during the writing, and be spent. Free memory goes back then too,
 * and during long waits: see long_waits.h. */
#include "override/libc/waits.h"

#include "base/arch/wipe.h"
#include "malloc/control.h"
#include "override/libc/long_waits.h"
#include "process/due_files.h"
#include "process/next.h"
#include "process/reclaim_thread.h"
#include "process/signals/delivery.h"
#include "sampler/cpu/sampler.h"

#include <errno.h>
#include <poll.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/msg.h>
#include <sys/select.h>
#include <sys/sem.h>
#include <threads.h>
#include <time.h>
#include <unistd.h>

/* A thread may sleep for ever under these frames, so they begin by clearing stale pointers. Those
 * would hide a leak, or mislead `hprof holders`, which needs no profiler. */
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are a type and lists in parentheses. */
#define WRAP_WAIT_BY(call, type, name, parameters) \
    EXPORT type name parameters WAIT_BODY(call, type, name)
#define WAIT_BODY(call, type, name)                                                               \
    {                                                                                             \
        arch_wipe_traces(NULL);                                                                   \
        bool is_scheduled = atomic_load_explicit(&due_files_have_schedule, memory_order_relaxed); \
        bool holds =                                                                              \
            is_scheduled && atomic_load_explicit(&cpu_sampler_holds_waits, memory_order_relaxed); \
        if (holds)                                                                                \
            cpu_sampler_begin_wait(&CALL_SITE(), (uintptr_t)NEXT(name));                          \
        type result = call;                                                                       \
        delivery_end_wait();                                                                      \
        if (holds)                                                                                \
            cpu_sampler_end_wait();                                                               \
        if (is_scheduled)                                                                         \
            due_files_catch_up();                                                                 \
        if (!reclaim_thread_is_running())                                                         \
            malloc_release_unused();                                                              \
        return result;                                                                            \
    }
#define WRAP_WAIT(type, name, parameters, ...) \
    WRAP_WAIT_BY(NEXT(name)(__VA_ARGS__), type, name, parameters)

/* `in_parts` does the same as the call, and finds the limit in `limit_ns`. */
#define WRAP_LONG_WAIT(limit, in_parts, type, name, parameters, ...)                              \
    WRAP_WAIT_BY(({                                                                               \
                     int64_t limit_ns = limit;                                                    \
                     long_wait_is_due(limit_ns) && NEXT_IS_LIBCS(name) ? (type)(in_parts)         \
                                                                       : NEXT(name)(__VA_ARGS__); \
                 }),                                                                              \
                 type, name, parameters)
/* NOLINTEND(bugprone-macro-parentheses) */

typedef const struct timespec *time_limit;
typedef const sigset_t *signal_set;

static int64_t sleep_limit(time_limit time)
{
    return time ? long_wait_limit(time) : 0;
}

/* Without a flag, these clocks measure the same time. Nobody can set the monotonic one. */
static int64_t clock_sleep_limit(clockid_t clock, int flags, time_limit time)
{
    if (flags == TIMER_ABSTIME && clock == CLOCK_MONOTONIC)
        return sleep_limit(time) - os_clock_ns(clock);
    return !flags && (clock == CLOCK_MONOTONIC || clock == CLOCK_REALTIME) ? sleep_limit(time) : 0;
}

static int sleep_giving_error(int64_t limit_ns, struct timespec *left)
{
    int saved_errno = errno, error = long_wait_sleep(limit_ns, left) ? errno : 0;
    errno = saved_errno;
    return error;
}

static int64_t select_limit(int count, int64_t limit_ns)
{
    return count >= 0 && count <= FD_SETSIZE ? limit_ns : 0;
}

WRAP_LONG_WAIT(sleep_limit(time), long_wait_sleep(limit_ns, left), int, nanosleep,
               (time_limit time, struct timespec *left), time, left)
WRAP_LONG_WAIT(clock_sleep_limit(clock, flags, time),
               sleep_giving_error(limit_ns, flags ? NULL : left), int, clock_nanosleep,
               (clockid_t clock, int flags, time_limit time, struct timespec *left), clock, flags,
               time, left)
WRAP_LONG_WAIT(NS_PER_US *time_us, long_wait_sleep(limit_ns, NULL), int, usleep,
               (useconds_t time_us), time_us)
WRAP_LONG_WAIT(sleep_limit(&(struct timespec){.tv_sec = seconds}), long_wait_seconds(seconds),
               unsigned, sleep, (unsigned seconds), seconds)
WRAP_LONG_WAIT(sleep_limit(time), sleep_giving_error(limit_ns, left) ? -1 : 0, int, thrd_sleep,
               (time_limit time, struct timespec *left), time, left)
WRAP_LONG_WAIT(WAIT_FOR_EVER, long_wait_sleep(limit_ns, NULL), int, pause, (void))

WRAP_LONG_WAIT(long_wait_limit_ms(time_ms), long_wait_poll(files, count, limit_ns, NULL), int, poll,
               (struct pollfd * files, nfds_t count, int time_ms), files, count, time_ms)
WRAP_LONG_WAIT(count <= bytes / sizeof *files ? long_wait_limit_ms(time_ms) : 0,
               long_wait_poll(files, count, limit_ns, NULL), int, __poll_chk,
               (struct pollfd * files, nfds_t count, int time_ms, size_t bytes), files, count,
               time_ms, bytes)
WRAP_LONG_WAIT(long_wait_limit(time), long_wait_poll(files, count, limit_ns, mask), int, ppoll,
               (struct pollfd * files, nfds_t count, time_limit time, signal_set mask), files,
               count, time, delivery_begin_wait(mask))
WRAP_LONG_WAIT(count <= bytes / sizeof *files ? long_wait_limit(time) : 0,
               long_wait_poll(files, count, limit_ns, mask), int, __ppoll_chk,
               (struct pollfd * files, nfds_t count, time_limit time, signal_set mask,
                size_t bytes),
               files, count, time, delivery_begin_wait(mask), bytes)
WRAP_LONG_WAIT(select_limit(count, long_wait_limit_us(time)),
               long_wait_select((struct select_sets){count, {in, out, urgent}}, limit_ns, NULL,
                                time),
               int, select,
               (int count, fd_set *in, fd_set *out, fd_set *urgent, struct timeval *time), count,
               in, out, urgent, time)
WRAP_LONG_WAIT(
    select_limit(count, long_wait_limit(time)),
    long_wait_select((struct select_sets){count, {in, out, urgent}}, limit_ns, mask, NULL), int,
    pselect, (int count, fd_set *in, fd_set *out, fd_set *urgent, time_limit time, signal_set mask),
    count, in, out, urgent, time, delivery_begin_wait(mask))
WRAP_LONG_WAIT(long_wait_limit_ms(time_ms), long_wait_epoll(epoll, events, count, limit_ns, NULL),
               int, epoll_wait, (int epoll, struct epoll_event *events, int count, int time_ms),
               epoll, events, count, time_ms)
WRAP_LONG_WAIT(long_wait_limit_ms(time_ms), long_wait_epoll(epoll, events, count, limit_ns, mask),
               int, epoll_pwait,
               (int epoll, struct epoll_event *events, int count, int time_ms, signal_set mask),
               epoll, events, count, time_ms, delivery_begin_wait(mask))
WRAP_WAIT(int, epoll_pwait2,
          (int epoll, struct epoll_event *events, int count, time_limit time, signal_set mask),
          epoll, events, count, time, delivery_begin_wait(mask))

WRAP_WAIT(int, sem_timedwait, (sem_t * semaphore, time_limit time), semaphore, time)
WRAP_WAIT(int, sem_clockwait, (sem_t * semaphore, clockid_t clock, time_limit time), semaphore,
          clock, time)

WRAP_LONG_WAIT(WAIT_FOR_EVER, long_wait_poll(NULL, 0, limit_ns, mask), int, sigsuspend,
               (signal_set mask), delivery_begin_wait(mask))
WRAP_WAIT(int, sigtimedwait, (signal_set set, siginfo_t *info, time_limit time), set, info, time)
WRAP_WAIT(int, sigwaitinfo, (signal_set set, siginfo_t *info), set, info)

WRAP_WAIT(int, semop, (int set, struct sembuf *steps, size_t count), set, steps, count)
WRAP_WAIT(int, semtimedop, (int set, struct sembuf *steps, size_t count, time_limit time), set,
          steps, count, time)
WRAP_WAIT(int, msgsnd, (int queue, const void *message, size_t bytes, int flags), queue, message,
          bytes, flags)
WRAP_WAIT(ssize_t, msgrcv, (int queue, void *message, size_t bytes, long type, int flags), queue,
          message, bytes, type, flags)

/* Not futex: it is far more frequent, and its callers must expect to wake for no reason. */
static const short raw_waits[] = {
    SYS_nanosleep,    SYS_clock_nanosleep, SYS_ppoll,          SYS_pselect6,
    SYS_epoll_pwait,  SYS_epoll_pwait2,    SYS_rt_sigsuspend,  SYS_rt_sigtimedwait,
    SYS_semop,        SYS_semtimedop,      SYS_msgsnd,         SYS_msgrcv,
    SYS_io_getevents, SYS_io_pgetevents,   SYS_io_uring_enter,
#ifdef SYS_poll
    SYS_poll,         SYS_select,          SYS_epoll_wait,     SYS_pause,
#endif
};

bool waits_must_hold_raw_call(long number)
{
    if (!atomic_load_explicit(&cpu_sampler_holds_waits, memory_order_relaxed))
        return false;
    for (size_t i = 0; i < COUNT_OF(raw_waits); i++) {
        if (raw_waits[i] == number)
            return true;
    }
    return false;
}

NOINLINE long waits_held_raw_call(long number, long a, long b, long c, long d, long e, long f)
    WAIT_BODY(NEXT(syscall)(number, a, b, c, d, e, f), long, syscall)
