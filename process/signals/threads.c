#include "process/signals/threads.h"

#include "base/os/reserved_signal.h"
#include "base/os/signals.h"
#include "process/next.h"
#include "process/signals/checkpoint_timer.h"
#include "process/signals/stack_mask.h"
#include "process/signals/stacks.h"
#include "sampler/cpu/sampler.h"
#include "sampler/cpu/start_routines.h"

#include <limits.h>
#include <pthread.h>
#include <threads.h>

typedef void *start_routine(void *argument);

static pthread_key_t exit_key;
static atomic_bool has_exit_key;

/* The value counts glibc's rounds of destructors: the program's own should be sampled too. */
static void on_thread_exit(void *rounds)
{
    if ((uintptr_t)rounds < PTHREAD_DESTRUCTOR_ITERATIONS - 1) {
        pthread_setspecific(exit_key, (char *)rounds + 1);
        return;
    }
    uint64_t mask = os_signal_mask(SIG_SETMASK, OS_ALL_SIGNALS);
    cpu_sampler_remove_thread();
    os_signal_mask(SIG_SETMASK, mask | OS_ALL_BUT_SIGSYS);
    checkpoint_timer_detach();
    signal_stack_detach();
    os_signal_mask(SIG_SETMASK, mask);
}

void thread_guards_prepare(void)
{
    if (!has_exit_key)
        has_exit_key = pthread_key_create(&exit_key, on_thread_exit) == 0;
    /* An exec from inside a signal handler can leave it blocked, and glibc would not undo that. */
    os_signal_mask(SIG_UNBLOCK, os_signal_bit(RESERVED_SIGNAL));
}

static bool wants_timers(void)
{
    return checkpoint_timer_is_on() || cpu_sampler_may_be_running();
}

/* No handler may run between making a timer and noting it down. One that ended the thread would
 * leak the timer, and the child of one that forked would delete a timer of the program's. */
static void enroll(unsigned routine_id)
{
    uint64_t mask = os_signal_mask(SIG_BLOCK, OS_ALL_BUT_SIGSYS);
    bool sees_exit = has_exit_key && pthread_setspecific(exit_key, (void *)1) == 0;
    if (sees_exit) {
        signal_stack_attach();
        checkpoint_timer_attach();
    }
    /* A handler that exits would wait for the sampler's lock. */
    os_signal_mask(SIG_SETMASK, OS_ALL_SIGNALS);
    cpu_sampler_add_thread(sees_exit ? routine_id : 0);
    os_signal_mask(SIG_SETMASK, mask);
}

void thread_guards_adopt(void)
{
    if (wants_timers())
        enroll(0);
}

/* A routine without a family of its own borrows a launcher until its thread has started. A loan
 * that is open at a fork stays so in the child. */
enum { OWN_LAUNCHERS = CPU_OTHER_ROUTINES_ID - 1, SHARED_LAUNCHERS = 16 };
static _Atomic(start_routine *) waiting_routines[SHARED_LAUNCHERS];

static NOINLINE void *launch(void *argument, unsigned index)
{
    bool is_own = index < OWN_LAUNCHERS;
    start_routine *routine = is_own
                                 ? (start_routine *)cpu_routine_address(index + 1)
                                 : atomic_exchange(&waiting_routines[index - OWN_LAUNCHERS], NULL);
    if (wants_timers())
        enroll(is_own ? index + 1 : CPU_OTHER_ROUTINES_ID);
    return routine(argument);
}

/* The entry point says which routine to call. The thread's argument then passes through untouched,
 * nothing is allocated, and the creator need not wait. */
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
    _Atomic(start_routine *) *slot; /* to end if no thread starts */
};

/* A thread that gets no launcher starts as it is, and the sampler's search finds it. */
static struct entry_point entry_point_for(void *routine, bool starts_once)
{
    if (!wants_timers())
        return (struct entry_point){routine, NULL};
    unsigned routine_id = cpu_routine_id((uintptr_t)routine);
    if (routine_id != CPU_OTHER_ROUTINES_ID)
        return (struct entry_point){launchers[routine_id - 1], NULL};
    for (size_t i = 0; starts_once && i < SHARED_LAUNCHERS; i++) {
        if (atomic_compare_exchange_strong(&waiting_routines[i], &(start_routine *){NULL}, routine))
            return (struct entry_point){launchers[OWN_LAUNCHERS + i], &waiting_routines[i]};
    }
    return (struct entry_point){routine, NULL};
}

static int after_creating(struct entry_point entry, int error)
{
    if (error && entry.slot)
        *entry.slot = NULL;
    return error;
}

EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          start_routine *routine, void *argument)
{
    struct entry_point entry = entry_point_for(routine, true);
    return after_creating(entry,
                          NEXT(pthread_create)(thread, attributes, entry.function, argument));
}

/* The routine's int comes back in the register that a pointer would. */
EXPORT int thrd_create(thrd_t *thread, thrd_start_t routine, void *argument)
{
    _Static_assert(thrd_success == 0, "anything else is an error");
    struct entry_point entry = entry_point_for(routine, true);
    return after_creating(entry, NEXT(thrd_create)(thread, entry.function, argument));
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
    signal_stack_mask_note_cancellation();
    int result = NEXT(pthread_cancel)(thread);
    reserved_signal_reinstall();
    return result;
}
