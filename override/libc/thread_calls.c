/* Stands in front of libc's functions that start and cancel threads or give them a signal stack. A
 * new thread passes through a launcher, which counts it, sets it up for sampling and then jumps to
 * its start routine. */
#include "base/os/own_filters.h"
#include "base/os/reserved_signal.h"
#include "process/exec.h"
#include "process/next.h"
#include "process/reclaim_thread.h"
#include "process/signals/actions.h"
#include "process/signals/runtimes.h"
#include "process/signals/stacks.h"
#include "process/signals/threads.h"
#include "sampler/cpu/sample_table.h"
#include "sampler/cpu/start_routines.h"

#include <pthread.h>
#include <threads.h>

typedef void *start_routine(void *argument);

/* A start routine with an id of its own has a launcher of its own. Any other takes a slot, and the
 * slot's launcher, until its thread has started. A slot taken at a fork stays so in the child. */
enum { OWN_LAUNCHERS = CPU_OTHER_ROUTINES_ID - 1, SHARED_LAUNCHERS = 16 };
static _Atomic(start_routine *) waiting_routines[SHARED_LAUNCHERS];

static NOINLINE void *launch(void *argument, unsigned index)
{
    bool is_own = index < OWN_LAUNCHERS;
    start_routine *routine = is_own
                                 ? (start_routine *)cpu_routine_address(index + 1)
                                 : atomic_exchange(&waiting_routines[index - OWN_LAUNCHERS], NULL);
    reclaim_thread_in_launcher();
    if (thread_setup_is_wanted())
        thread_setup_begin(is_own ? index + 1 : CPU_OTHER_ROUTINES_ID);
    return routine(argument);
}

/* A launcher's address says which routine to call, so no record has to travel with the thread. A
 * record would hide the thread's argument from a leak scan that comes before the thread runs, and
 * for timer_create nobody could tell when to free it. */
/* clang-format off */
#define EIGHT(X, high) X(high##0) X(high##1) X(high##2) X(high##3) \
                       X(high##4) X(high##5) X(high##6) X(high##7)
#define EACH_OCTAL(X) EIGHT(X, 00) EIGHT(X, 01) EIGHT(X, 02) EIGHT(X, 03) EIGHT(X, 04) \
                      EIGHT(X, 05) EIGHT(X, 06) EIGHT(X, 07) EIGHT(X, 010) EIGHT(X, 011)
#define DEFINE_LAUNCHER(index) \
    static void *launch_##index(void *argument) { return launch(argument, index); }
#define NAME_LAUNCHER(index) launch_##index,
EACH_OCTAL(DEFINE_LAUNCHER)
static start_routine *const launchers[] = {EACH_OCTAL(NAME_LAUNCHER)};
/* clang-format on */
_Static_assert(COUNT_OF(launchers) == OWN_LAUNCHERS + SHARED_LAUNCHERS, "the list is complete");

struct entry_point {
    void *function;
    _Atomic(start_routine *) *slot; /* to free if no thread starts */
};

/* A thread that gets no launcher starts as it is, and the sampler's search finds it. */
static struct entry_point entry_point_for(void *routine, bool starts_once)
{
    own_filters_share();
    unsigned routine_id = cpu_routine_id((uintptr_t)routine);
    if (routine_id != CPU_OTHER_ROUTINES_ID)
        return (struct entry_point){launchers[routine_id - 1], NULL};
    for (size_t i = 0; starts_once && i < SHARED_LAUNCHERS; i++) {
        if (atomic_compare_exchange_strong(&waiting_routines[i], &(start_routine *){NULL}, routine))
            return (struct entry_point){launchers[OWN_LAUNCHERS + i], &waiting_routines[i]};
    }
    return (struct entry_point){routine, NULL};
}

static struct entry_point before_creating(void *routine)
{
    struct entry_point entry = entry_point_for(routine, true);
    if (entry.function != routine)
        reclaim_thread_before_create();
    return entry;
}

static int after_creating(struct entry_point entry, void *routine, int error)
{
    if (error && entry.slot)
        *entry.slot = NULL;
    if (entry.function != routine)
        reclaim_thread_after_create(!error);
    return error;
}

EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          start_routine *routine, void *argument)
{
    struct entry_point entry = before_creating(routine);
    return after_creating(entry, routine,
                          NEXT(pthread_create)(thread, attributes, entry.function, argument));
}

/* The routine's int comes back in the register that a pointer would. */
EXPORT int thrd_create(thrd_t *thread, thrd_start_t routine, void *argument)
{
    _Static_assert(thrd_success == 0, "anything else is an error");
    struct entry_point entry = before_creating(routine);
    return after_creating(entry, routine, NEXT(thrd_create)(thread, entry.function, argument));
}

/* glibc starts a thread for each expiry. The routine's sigval travels as a pointer would. */
EXPORT int timer_create(clockid_t clock, struct sigevent *event, timer_t *timer)
{
    if (!event || event->sigev_notify != SIGEV_THREAD)
        return NEXT(timer_create)(clock, event, timer);
    struct sigevent launched = *event;
    launched.sigev_notify_function = entry_point_for(event->sigev_notify_function, false).function;
    return NEXT(timer_create)(clock, &launched, timer);
}

EXPORT int pthread_cancel(pthread_t thread)
{
    if (runtime_cancels_for_memory_test(thread, __builtin_return_address(0)))
        exec_silence_for_memory_test();
    int result = NEXT(pthread_cancel)(thread);
    reserved_signal_reinstall();
    return result;
}

EXPORT int sigaltstack(const stack_t *stack, stack_t *old)
{
    actions_before_signal_stack(stack, __builtin_return_address(0));
    return signal_stack_change(NEXT(sigaltstack), stack, old);
}
