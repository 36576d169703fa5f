#include "override/libc/long_waits.h"

#include "base/os/own_filters.h"
#include "base/os/signals.h"
#include "base/os/wait.h"
#include "malloc/control.h"
#include "process/next.h"
#include "process/reclaim_thread.h"
#include "process/signals/delivery.h"

#include <errno.h>
#include <string.h>

enum { MOST_SECONDS = INT32_MAX };

/* Memory goes back within this many periods, or it cannot. */
enum { MOST_PARTS = 4 };

int64_t long_wait_limit(const struct timespec *time)
{
    if (!time)
        return WAIT_FOR_EVER;
    bool is_valid = time->tv_sec >= 0 && time->tv_sec <= MOST_SECONDS && time->tv_nsec >= 0 &&
                    time->tv_nsec < NS_PER_SECOND;
    return is_valid ? time->tv_sec * NS_PER_SECOND + time->tv_nsec : 0;
}

int64_t long_wait_limit_ms(int time_ms)
{
    return time_ms < 0 ? WAIT_FOR_EVER : (int64_t)time_ms * NS_PER_MS;
}

int64_t long_wait_limit_us(const struct timeval *time)
{
    if (time && (time->tv_usec < 0 || time->tv_usec >= NS_PER_SECOND / NS_PER_US))
        return 0;
    return long_wait_limit(time ? &(struct timespec){time->tv_sec, time->tv_usec * NS_PER_US}
                                : NULL);
}

bool long_wait_is_due(int64_t limit_ns)
{
    /* The parts are other system calls than the one that the program's filter knows. */
    return limit_ns > MALLOC_IDLE_PERIOD_NS && !reclaim_thread_is_running() &&
           !own_filters_exist() && malloc_has_unused() && NEXT_IS_LIBCS(ppoll) &&
           NEXT_IS_LIBCS(pselect) && NEXT_IS_LIBCS(epoll_pwait);
}

/* Returns 0 when the time, which may be NULL, has passed. */
typedef int wait_part(void *context, const struct timespec *time, const sigset_t *mask);

/* A busy loop finds its files ready, and so need not pay for the masks that join the parts. */
static int try_at_once(wait_part *part, void *context, const sigset_t *mask)
{
    enum { WAITS_AFTER_A_MISS = 8 };
    static __thread unsigned untried_waits;
    if (untried_waits) {
        untried_waits--;
        return 0;
    }
    int result = part(context, &(struct timespec){0}, delivery_begin_wait(mask));
    untried_waits = result ? 0 : WAITS_AFTER_A_MISS;
    return result;
}

static void count_down(int64_t *left_ns, int64_t end_ns)
{
    if (*left_ns == WAIT_FOR_EVER)
        return;
    int64_t now_ns = os_clock_ns(CLOCK_MONOTONIC);
    *left_ns = end_ns > now_ns ? end_ns - now_ns : 0;
}

static int wait_in_parts(wait_part *part, void *context, int64_t *left_ns, const sigset_t *mask)
{
    const bool has_limit = *left_ns != WAIT_FOR_EVER;
    const int64_t end_ns = has_limit ? os_clock_ns(CLOCK_MONOTONIC) + *left_ns : 0;
    int result = try_at_once(part, context, mask);
    if (result) {
        count_down(left_ns, end_ns);
        return result;
    }
    sigset_t all, old = {0};
    sigfillset(&all);
    os_signal_set_bits(&old, os_signal_mask(SIG_BLOCK, os_signal_bits(&all) & OS_ALL_BUT_SIGSYS));
    for (int64_t parts = 0;; parts++) {
        bool has_work = parts < MOST_PARTS && malloc_has_unused();
        /* A long last part would end late: ppoll has slack, and its time halts under SIGSTOP. */
        bool is_last = has_limit ? *left_ns <= MALLOC_IDLE_PERIOD_NS : !has_work;
        struct timespec time = os_time_of(is_last ? *left_ns : MALLOC_IDLE_PERIOD_NS);
        result =
            part(context, is_last && !has_limit ? NULL : &time, delivery_begin_wait(mask ?: &old));
        if (!result && !is_last && has_work)
            malloc_release_unused();
        count_down(left_ns, end_ns);
        if (result || is_last)
            break;
    }
    int saved_errno = errno;
    os_signal_mask(SIG_SETMASK, os_signal_bits(&old));
    errno = saved_errno;
    return result;
}

struct poll_call {
    struct pollfd *files;
    nfds_t count;
};

static int poll_part(void *context, const struct timespec *time, const sigset_t *mask)
{
    const struct poll_call *call = context;
    return NEXT(ppoll)(call->files, call->count, time, mask);
}

int long_wait_poll(struct pollfd *files, nfds_t count, int64_t limit_ns, const sigset_t *mask)
{
    return wait_in_parts(poll_part, &(struct poll_call){files, count}, &limit_ns, mask);
}

int long_wait_sleep(int64_t limit_ns, struct timespec *left)
{
    int result = wait_in_parts(poll_part, &(struct poll_call){0}, &limit_ns, NULL);
    if (result && left)
        *left = os_time_of(limit_ns);
    return result;
}

unsigned long_wait_seconds(unsigned seconds)
{
    struct timespec left = {0};
    long_wait_sleep(seconds * NS_PER_SECOND, &left);
    return (unsigned)left.tv_sec;
}

struct epoll_call {
    int epoll, count;
    struct epoll_event *events;
};

static int epoll_part(void *context, const struct timespec *time, const sigset_t *mask)
{
    const struct epoll_call *call = context;
    int time_ms = time ? (int)((long_wait_limit(time) + NS_PER_MS - 1) / NS_PER_MS) : -1;
    return NEXT(epoll_pwait)(call->epoll, call->events, call->count, time_ms, mask);
}

int long_wait_epoll(int epoll, struct epoll_event *events, int count, int64_t limit_ns,
                    const sigset_t *mask)
{
    return wait_in_parts(epoll_part, &(struct epoll_call){epoll, count, events}, &limit_ns, mask);
}

struct select_call {
    struct select_sets sets;
    size_t set_bytes;
    fd_set asked[3];
};

static int select_part(void *context, const struct timespec *time, const sigset_t *mask)
{
    const struct select_call *call = context;
    fd_set *const *sets = call->sets.sets;
    for (size_t i = 0; i < COUNT_OF(call->asked); i++) {
        if (sets[i])
            memcpy(sets[i], &call->asked[i], call->set_bytes);
    }
    return NEXT(pselect)(call->sets.count, sets[0], sets[1], sets[2], time, mask);
}

int long_wait_select(struct select_sets sets, int64_t limit_ns, const sigset_t *mask,
                     struct timeval *left)
{
    struct select_call call = {.sets = sets,
                               .set_bytes = align_up((size_t)sets.count, NFDBITS) / NFDBITS *
                                            sizeof(fd_mask)};
    for (size_t i = 0; i < COUNT_OF(call.asked); i++) {
        if (sets.sets[i])
            memcpy(&call.asked[i], sets.sets[i], call.set_bytes);
    }
    int result = wait_in_parts(select_part, &call, &limit_ns, mask);
    if (left)
        *left = (struct timeval){limit_ns / NS_PER_SECOND, limit_ns % NS_PER_SECOND / NS_PER_US};
    return result;
}
