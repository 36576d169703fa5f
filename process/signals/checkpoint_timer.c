#include "process/signals/checkpoint_timer.h"

#include "base/numbers.h"
#include "base/os/os.h"
#include "base/os/reserved_signal.h"
#include "base/os/signals.h"
#include "base/os/timers.h"

#include <stdatomic.h>

#define PERIOD_NS (250 * NS_PER_MS)

enum { NO_TIMER = -1 };

static void (*_Atomic on_beat)(void);
static char timer_tag;
static __thread int timer = NO_TIMER; /* negative without one */

static bool on_signal(const siginfo_t *info, ucontext_t *context)
{
    (void)context;
    if (info->si_code != SI_TIMER || info->si_value.sival_ptr != &timer_tag)
        return false;
    on_beat();
    return true;
}

void checkpoint_timer_start(void (*beat)(void))
{
    /* There the timer would cause EINTR, and checkpoints wait for the next sample or wait instead.
     */
    if (!os_cpu_timers_interrupt_calls() && reserved_signal_listen(on_signal))
        on_beat = beat;
}

bool checkpoint_timer_is_on(void)
{
    return atomic_load_explicit(&on_beat, memory_order_relaxed) != NULL;
}

void checkpoint_timer_attach(void)
{
    if (!checkpoint_timer_is_on() || timer >= 0)
        return;
    timer = os_timer_create(os_thread_clock(0, OS_CLOCK_ALL_TICKS), os_libc_thread_id(),
                            RESERVED_SIGNAL, &timer_tag);
    if (timer >= 0)
        os_timer_start(timer, PERIOD_NS, PERIOD_NS);
}

void checkpoint_timer_detach(void)
{
    if (timer >= 0)
        os_timer_delete(timer);
    timer = NO_TIMER;
}

void checkpoint_timer_after_fork_in_child(void)
{
    if (!checkpoint_timer_is_on())
        return;
    uint64_t mask = os_signal_mask(SIG_BLOCK, OS_ALL_BUT_SIGSYS);
    timer = NO_TIMER;
    checkpoint_timer_attach();
    os_signal_mask(SIG_SETMASK, mask);
}
