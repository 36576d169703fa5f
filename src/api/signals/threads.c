#include "api/signals/threads.h"

#include "api/next.h"
#include "api/signals/heartbeat.h"
#include "api/signals/shield.h"
#include "api/signals/stacks.h"
#include "base/os/reserved_signal.h"
#include "base/os/signals.h"
#include "sampler/cpu/families.h"
#include "sampler/cpu/sampler.h"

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
    cpu_sampler_remove_thread();
    heartbeat_detach();
    signal_stack_detach();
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
    return heartbeat_is_on() || cpu_sampler_may_be_running();
}

static void enroll(unsigned family)
{
    bool sees_exit = has_exit_key && pthread_setspecific(exit_key, (void *)1) == 0;
    if (sees_exit) {
        signal_stack_attach();
        heartbeat_attach();
    }
    cpu_sampler_add_thread(sees_exit ? family : 0);
}

void thread_guards_adopt(void)
{
    if (wants_timers())
        enroll(0);
}

static NOINLINE void *launch(void *argument, unsigned family)
{
    if (wants_timers())
        enroll(family);
    return ((start_routine *)cpu_family_routine(family))(argument);
}

/* One entry point for each family. The thread's argument then passes through untouched, nothing is
 * allocated, and the creator need not wait. */
/* clang-format off */
#define EIGHT(X, high) X(high##0) X(high##1) X(high##2) X(high##3) \
                       X(high##4) X(high##5) X(high##6) X(high##7)
#define EACH_OCTAL(X) EIGHT(X, 00) EIGHT(X, 01) EIGHT(X, 02) EIGHT(X, 03) \
                      EIGHT(X, 04) EIGHT(X, 05) EIGHT(X, 06) EIGHT(X, 07)
#define DEFINE_LAUNCHER(index) \
    static void *launch_##index(void *argument) { return launch(argument, (index) + 1); }
#define NAME_LAUNCHER(index) launch_##index,
EACH_OCTAL(DEFINE_LAUNCHER)
static start_routine *const launchers[] = {EACH_OCTAL(NAME_LAUNCHER)};
/* clang-format on */
_Static_assert(COUNT_OF(launchers) == CPU_FAMILIES - 1, "each family but 0 has a launcher");

/* A thread without a family starts as it is, and the sampler's search finds it. */
static void *launcher_for(void *routine)
{
    if (!wants_timers())
        return routine;
    unsigned family = cpu_family_of((uintptr_t)routine);
    return family ? (void *)launchers[family - 1] : routine;
}

EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          start_routine *routine, void *argument)
{
    return NEXT(pthread_create)(thread, attributes, launcher_for(routine), argument);
}

/* The routine's int comes back in the register that a pointer would. */
EXPORT int thrd_create(thrd_t *thread, thrd_start_t routine, void *argument)
{
    return NEXT(thrd_create)(thread, launcher_for(routine), argument);
}

/* glibc starts a thread for each expiry. The routine's sigval travels as a pointer would. */
EXPORT int timer_create(clockid_t clock, struct sigevent *event, timer_t *timer)
{
    if (!event || event->sigev_notify != SIGEV_THREAD)
        return NEXT(timer_create)(clock, event, timer);
    struct sigevent launched = *event;
    launched.sigev_notify_function = launcher_for(event->sigev_notify_function);
    return NEXT(timer_create)(clock, &launched, timer);
}

EXPORT int pthread_cancel(pthread_t thread)
{
    shield_note_cancellation();
    int result = NEXT(pthread_cancel)(thread);
    reserved_signal_reinstall();
    return result;
}
