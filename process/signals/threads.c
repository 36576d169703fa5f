#include "process/signals/threads.h"

#include "base/os/signals.h"
#include "base/thread_key.h"
#include "process/signals/actions.h"
#include "process/signals/checkpoint_timer.h"
#include "process/signals/stacks.h"
#include "sampler/cpu/sampler.h"

#include <limits.h>
#include <pthread.h>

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

void thread_setup_prepare(void)
{
    if (!has_exit_key)
        has_exit_key = thread_key_create(&exit_key, on_thread_exit);
}

bool thread_setup_is_wanted(void)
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
        actions_expect_samples();
        signal_stack_attach();
        checkpoint_timer_attach();
    }
    /* A handler that exits would wait for the sampler's lock. */
    os_signal_mask(SIG_SETMASK, OS_ALL_SIGNALS);
    cpu_sampler_add_thread(sees_exit ? routine_id : 0);
    os_signal_mask(SIG_SETMASK, mask);
}

void thread_setup_adopt(void)
{
    thread_setup_begin(0);
}

void thread_setup_begin(unsigned routine_id)
{
    if (thread_setup_is_wanted())
        enroll(routine_id);
}
