#include "base/os/signals.h"

#include "base/os/os.h"

uint64_t os_signal_mask(int how, uint64_t bits)
{
    uint64_t old = 0;
    if (OS_CALL(SYS_rt_sigprocmask, how, &bits, &old, sizeof bits) == 0 || how == SIG_SETMASK)
        return old;
    /* Tor's call filter allows only this form. */
    OS_CALL(SYS_rt_sigprocmask, SIG_SETMASK, NULL, &old, sizeof bits);
    bits = how == SIG_BLOCK ? old | bits : old & ~bits;
    OS_CALL(SYS_rt_sigprocmask, SIG_SETMASK, &bits, NULL, sizeof bits);
    return old;
}

uint64_t os_signal_block_handlers(void)
{
    sigset_t signals;
    sigfillset(&signals);
    uint64_t faults = os_signal_bit(SIGSEGV) | os_signal_bit(SIGBUS) | os_signal_bit(SIGSYS);
    return os_signal_mask(SIG_BLOCK, os_signal_bits(&signals) & ~faults);
}

void os_signal_raise(int number)
{
    OS_CALL(SYS_tgkill, os_process_id(), os_thread_id(), number);
}

void os_signal_die_of(int number)
{
    struct kernel_sigaction plain = {.handler = (void *)SIG_DFL}, found = {0};
    os_signal_action(number, &plain, &found);
    os_signal_raise(number);
    uint64_t mask = os_signal_mask(SIG_UNBLOCK, os_signal_bit(number));
    /* The default was to ignore it, as it always is for the first process of a container. */
    os_signal_mask(SIG_SETMASK, mask);
    os_signal_replace(number, &plain, &found);
}

void os_signal_discard_pending(int number)
{
    uint64_t bit = os_signal_bit(number);
    while (OS_CALL(SYS_rt_sigtimedwait, &bit, NULL, &(struct timespec){0}, sizeof bit) == number) {
    }
}

uint64_t os_signal_safe_lock(struct lock *lock)
{
    uint64_t mask = os_signal_mask(SIG_SETMASK, OS_ALL_SIGNALS);
    lock_acquire(lock);
    return mask;
}

void os_signal_safe_unlock(struct lock *lock, uint64_t mask)
{
    lock_release(lock);
    os_signal_mask(SIG_SETMASK, mask);
}

bool os_signal_action(int number, const struct kernel_sigaction *action,
                      struct kernel_sigaction *old)
{
    return OS_CALL(SYS_rt_sigaction, number, action, old, sizeof(uint64_t)) == 0;
}

bool os_signal_replace(int number, const struct kernel_sigaction *expected,
                       const struct kernel_sigaction *action)
{
    struct kernel_sigaction found = {0};
    if (!os_signal_action(number, action, &found))
        return false;
    if (found.handler == expected->handler)
        return true;
    os_signal_action(number, &found, NULL);
    return false;
}

struct kernel_sigaction os_signal_handled_by(void (*handler)(int, siginfo_t *, void *),
                                             bool on_signal_stack)
{
    struct kernel_sigaction action = {
        .handler = (void *)handler,
        .flags = SA_SIGINFO | SA_RESTART | (on_signal_stack ? SA_ONSTACK : 0),
        .mask = OS_ALL_SIGNALS,
    };
    arch_set_signal_return(&action);
    return action;
}
