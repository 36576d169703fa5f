/* Wrappers of the calls in which a process with one thread waits for input. While much
 * of its heap is free, the first second of such a wait is spent in ppoll, and if nothing comes, the
 * memory goes back. At all other times they only pass the call on. Safe in signal handlers. */
/* Or libc's headers would define some of these functions themselves. */
#undef _FORTIFY_SOURCE

#include "base/arch/wipe.h"
#include "base/os/input.h"
#include "base/os/os.h"
#include "base/os/own_filters.h"
#include "base/os/signals.h"
#include "base/os/tasks.h"
#include "base/period.h"
#include "malloc/control.h"
#include "process/next.h"
#include "process/reclaim_thread.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

/* Any handler would end ppoll, but only some end a read. So signals stay pending during the wait,
 * and their actions decide. Returns false if the call has to fail with EINTR. */
static bool wait_and_release(int file)
{
    uint64_t old_mask = os_signal_mask(SIG_BLOCK, OS_ALL_BUT_SIGSYS), open_signals = ~old_mask;
    if (input_stays_idle(file, open_signals, MALLOC_IDLE_PERIOD_NS))
        malloc_release_surplus(SURPLUS_SMALL);
    bool is_interrupted = input_is_interrupted_by(open_signals) && !input_is_ready(file);
    os_signal_mask(SIG_SETMASK, old_mask);
    if (is_interrupted)
        errno = EINTR;
    return !is_interrupted;
}

static bool is_due(void)
{
    return !reclaim_thread_is_running() && malloc_has_surplus(SURPLUS_SMALL);
}

/* A look takes a few system calls, so a small surplus gets only so many. */
static bool is_worth_a_look(void)
{
    enum { WINDOW_MS = 100, LOOKS_PER_WINDOW = 64 };
    static _Atomic int64_t next_window_ns;
    static atomic_uint looks;
    if (period_take(&next_window_ns, os_clock_ns(CLOCK_MONOTONIC_COARSE), WINDOW_MS * NS_PER_MS))
        looks = 0;
    if (looks >= LOOKS_PER_WINDOW)
        return malloc_has_surplus(SURPLUS_LARGE);
    looks++;
    return true;
}

static NOINLINE bool prepare_to_wait(int file, enum input_call call)
{
    enum { MOST_RESTARTS = 4 };
    /* A filter of the program's may not know these system calls. */
    for (int tries = 0; tries <= MOST_RESTARTS && !own_filters_exist() && is_due(); tries++) {
        /* Or a program whose input keeps coming would keep its memory, and pay for these checks. */
        malloc_release_unused();
        if (input_is_ready(file))
            break;
        /* People are slow, and a wait in ppoll would miss what a hang-up does to a read. */
        if (input_is_typed_by_line(file)) {
            malloc_release_surplus(SURPLUS_LARGE);
            break;
        }
        /* Another thread would get the signals that this one blocks. */
        if (!input_waits_like_poll(file, call) || !tasks_is_alone())
            break;
        if (!wait_and_release(file))
            return false;
    }
    return true;
}

static enum input_call reading(size_t bytes)
{
    return bytes >= sizeof(uint64_t) ? INPUT_READ : bytes ? INPUT_SHORT_READ : INPUT_NO_WAIT;
}

static enum input_call receiving(size_t bytes, int flags)
{
    return bytes && !(flags & (MSG_DONTWAIT | MSG_OOB | MSG_ERRQUEUE)) ? INPUT_RECEIVE
                                                                       : INPUT_NO_WAIT;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are a type and lists in parentheses. */
#define WRAP_INPUT_AFTER(first_step, call, type, name, parameters, ...)                    \
    EXPORT type name parameters                                                            \
    {                                                                                      \
        first_step;                                                                        \
        if (UNLIKELY(is_due()) && (call) != INPUT_NO_WAIT && is_worth_a_look() &&          \
            NEXT_IS_LIBCS(name) && (arch_wipe_traces(NULL), !prepare_to_wait(file, call))) \
            return -1;                                                                     \
        return NEXT(name)(__VA_ARGS__);                                                    \
    }
#define WRAP_INPUT(...) WRAP_INPUT_AFTER(, __VA_ARGS__)
/* An IFUNC resolver may read a file. */
#define WRAP_READ(...)                                                                           \
    WRAP_INPUT_AFTER(if (!library_is_relocated()) return KERNEL_CALL(SYS_read, file, to, bytes), \
                     reading(bytes), ssize_t, __VA_ARGS__)
/* NOLINTEND(bugprone-macro-parentheses) */

WRAP_READ(read, (int file, void *to, size_t bytes), file, to, bytes)
WRAP_READ(__read_chk, (int file, void *to, size_t bytes, size_t room), file, to, bytes, room)
WRAP_INPUT(receiving(bytes, flags), ssize_t, recv, (int file, void *to, size_t bytes, int flags),
           file, to, bytes, flags)
WRAP_INPUT(receiving(bytes, flags), ssize_t, __recv_chk,
           (int file, void *to, size_t bytes, size_t room, int flags), file, to, bytes, room, flags)
WRAP_INPUT(receiving(bytes, flags), ssize_t, recvfrom,
           (int file, void *to, size_t bytes, int flags, __SOCKADDR_ARG peer, socklen_t *length),
           file, to, bytes, flags, peer, length)
WRAP_INPUT(receiving(1, flags), ssize_t, recvmsg, (int file, struct msghdr *message, int flags),
           file, message, flags)
WRAP_INPUT(INPUT_ACCEPT, int, accept, (int file, __SOCKADDR_ARG peer, socklen_t *length), file,
           peer, length)
WRAP_INPUT(INPUT_ACCEPT, int, accept4,
           (int file, __SOCKADDR_ARG peer, socklen_t *length, int flags), file, peer, length, flags)
