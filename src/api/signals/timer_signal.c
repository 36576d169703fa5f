#include "api/signals/timer_signal.h"

#include "api/signals/claims.h"
#include "base/os/os.h"
#include "sampler/cpu/sampler.h"

#include <errno.h>
#include <sys/single_threaded.h>

_Atomic(uint64_t) timer_signal_bit;
atomic_bool timer_signal_was_sigprof;
static atomic_int owner_pid;
static struct lock lock;

static void on_signal(int number, siginfo_t *info, void *context)
{
    int saved_errno = errno;
    /* A thread has started past the guards. Moving on first lets this very sample search for it. */
    if (number == SIGPROF && info->si_code == SI_KERNEL && !__libc_single_threaded)
        timer_signal_give_up();
    if (!cpu_sampler_on_signal(info, context))
        signal_die_of(number);
    errno = saved_errno;
}

bool timer_signal_take(int number)
{
    if (signal_is_claimed(number))
        return false;
    if (!signal_claim(number, on_signal)) {
        signal_release(number);
        return false;
    }
    owner_pid = os_process_id();
    timer_signal_bit = os_signal_bit(number);
    if (number == SIGPROF)
        timer_signal_was_sigprof = true;
    return true;
}

/* Ignoring a signal discards it wherever it is pending. */
static void discard_pending(int number)
{
    struct kernel_sigaction ignore = {.handler = (void *)SIG_IGN}, found = {0};
    if (os_signal_action(number, &ignore, &found))
        os_signal_replace(number, &ignore, &found);
}

void timer_signal_give_up(void)
{
    /* A vfork child has no timers, and must leave its parent's alone. */
    if (!timer_signal_bit || owner_pid != os_process_id())
        return;
    /* A second thread must wait here until the signal really is free. */
    uint64_t mask = os_signal_safe_lock(&lock);
    int number = __builtin_ffsll((long long)timer_signal_bit);
    if (number) {
        cpu_sampler_use_reserved_signal();
        discard_pending(number);
        signal_release(number);
        timer_signal_bit = 0;
    }
    os_signal_safe_unlock(&lock, mask);
}

void timer_signal_after_fork_in_child(void)
{
    lock = (struct lock){0};
    if (timer_signal_bit)
        signal_release(__builtin_ffsll((long long)timer_signal_bit));
    timer_signal_bit = 0;
}
