/* Guards on the blocking calls that the kernel does not restart after a signal. The wall clock of
 * CPUPROFILE_REALTIME is held during them. And a program that mostly waits takes few samples, so
 * files that are due get written as a wait ends. Not as it begins: a signal that is meant to end
 * the wait would arrive during the writing, and be spent. */
#include "process/next.h"
#include "process/profiles.h"
#include "sampler/cpu/sampler.h"

#include <poll.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <threads.h>
#include <time.h>
#include <unistd.h>

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are a type and lists in parentheses. */
#define WRAP_WAIT(type, name, parameters, ...)                                             \
    EXPORT type name parameters                                                            \
    {                                                                                      \
        if (LIKELY(!atomic_load_explicit(&profiles_have_schedule, memory_order_relaxed)))  \
            return NEXT(name)(__VA_ARGS__);                                                \
        bool holds = atomic_load_explicit(&cpu_sampler_holds_waits, memory_order_relaxed); \
        if (holds)                                                                         \
            cpu_sampler_begin_wait(&CALL_SITE(), (uintptr_t)NEXT(name));                   \
        type result = NEXT(name)(__VA_ARGS__);                                             \
        if (holds)                                                                         \
            cpu_sampler_end_wait();                                                        \
        profiles_catch_up();                                                               \
        return result;                                                                     \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

typedef const struct timespec *time_limit;
typedef const sigset_t *signal_set;

WRAP_WAIT(int, nanosleep, (time_limit time, struct timespec *left), time, left)
WRAP_WAIT(int, clock_nanosleep,
          (clockid_t clock, int flags, time_limit time, struct timespec *left), clock, flags, time,
          left)
WRAP_WAIT(int, usleep, (useconds_t time_us), time_us)
WRAP_WAIT(unsigned, sleep, (unsigned seconds), seconds)
WRAP_WAIT(int, thrd_sleep, (time_limit time, struct timespec *left), time, left)
WRAP_WAIT(int, pause, (void))

WRAP_WAIT(int, poll, (struct pollfd * files, nfds_t count, int time_ms), files, count, time_ms)
WRAP_WAIT(int, __poll_chk, (struct pollfd * files, nfds_t count, int time_ms, size_t bytes), files,
          count, time_ms, bytes)
WRAP_WAIT(int, ppoll, (struct pollfd * files, nfds_t count, time_limit time, signal_set mask),
          files, count, time, mask)
WRAP_WAIT(int, __ppoll_chk,
          (struct pollfd * files, nfds_t count, time_limit time, signal_set mask, size_t bytes),
          files, count, time, mask, bytes)
WRAP_WAIT(int, select, (int count, fd_set *in, fd_set *out, fd_set *urgent, struct timeval *time),
          count, in, out, urgent, time)
WRAP_WAIT(int, pselect,
          (int count, fd_set *in, fd_set *out, fd_set *urgent, time_limit time, signal_set mask),
          count, in, out, urgent, time, mask)
WRAP_WAIT(int, epoll_wait, (int epoll, struct epoll_event *events, int count, int time_ms), epoll,
          events, count, time_ms)
WRAP_WAIT(int, epoll_pwait,
          (int epoll, struct epoll_event *events, int count, int time_ms, signal_set mask), epoll,
          events, count, time_ms, mask)
WRAP_WAIT(int, epoll_pwait2,
          (int epoll, struct epoll_event *events, int count, time_limit time, signal_set mask),
          epoll, events, count, time, mask)

WRAP_WAIT(int, sem_timedwait, (sem_t * semaphore, time_limit time), semaphore, time)
WRAP_WAIT(int, sem_clockwait, (sem_t * semaphore, clockid_t clock, time_limit time), semaphore,
          clock, time)

WRAP_WAIT(int, sigsuspend, (signal_set mask), mask)
WRAP_WAIT(int, sigtimedwait, (signal_set set, siginfo_t *info, time_limit time), set, info, time)
WRAP_WAIT(int, sigwaitinfo, (signal_set set, siginfo_t *info), set, info)
