#include "process/signals/actions.h"

#include "base/arch/signal_frame.h"
#include "base/os/os.h"
#include "base/os/signals.h"
#include "process/identity.h"
#include "process/signals/delivery.h"
#include "process/signals/runtimes.h"

#include <stdatomic.h>

/* A signal that came on top of a stand-in would stay on the hidden stack. The kernel drops the last
 * two from any mask. */
#define STAND_IN_MASK (OS_ALL_BUT_SIGSYS & ~os_signal_bit(SIGKILL) & ~os_signal_bit(SIGSTOP))

/* The kernel's table says which action is in force, so a vfork child, which has a table of its own,
 * needs no state of its own. */
static struct entry {
    _Atomic(hidden_handler *) hidden;
    /* The program's. They are apart since a stand-in may be on its way as the default returns. */
    struct kernel_sigaction by_default, handled;
    void *_Atomic flagged; /* the latest handler to get SA_ONSTACK after it was set */
} table[NSIG];

static struct lock lock;
static atomic_bool has_stand_ins;

static void run_hidden(int number, siginfo_t *info, void *context)
{
    hidden_handler *handler = table[number].hidden;
    if (handler)
        handler(number, info, context);
}

static void run_handler(int number, siginfo_t *info, void *context)
{
    const struct kernel_sigaction *action = &table[number].handled;
    void (*handler)(int, siginfo_t *, void *) = action->handler;
    uint64_t mask = delivery_mask(number, action, context);
    if (action->flags & SA_RESETHAND)
        actions_after_setting(number);
    os_signal_mask(SIG_SETMASK, mask);
    handler(number, info, context);
}

static struct arch_signal_next choose(int number, siginfo_t *info, void *context, uintptr_t frame)
{
    const struct entry *entry = &table[number];
    if (!arch_signal_frame_has(frame, context))
        return (struct arch_signal_next){entry->handled.handler, 0};
    bool moves = delivery_must_move(info, context, entry->flagged == entry->handled.handler);
    return (struct arch_signal_next){run_handler, moves ? arch_signal_frame_copy(frame) : 0};
}

ARCH_SIGNAL_ENTRY(actions_stand_in, choose);

void actions_hide(int number, struct kernel_sigaction *old)
{
    if (old->handler == (void *)run_hidden) {
        *old = table[number].by_default;
        return;
    }
    const struct kernel_sigaction *handled = &table[number].handled;
    /* SA_RESETHAND leaves the stand-in's mask and flags behind. siginterrupt changes a flag. */
    if (old->handler == (void *)actions_stand_in)
        old->handler = handled->handler;
    else if (old->handler != (void *)SIG_DFL || old->mask != STAND_IN_MASK)
        return;
    old->flags = (old->flags & ~SA_SIGINFO) | (handled->flags & SA_SIGINFO);
    old->mask = handled->mask;
}

static bool needs_stand_in(const struct entry *entry, const struct kernel_sigaction *own)
{
    return os_signal_is_handler(own->handler) &&
           ((own->flags & SA_ONSTACK && has_stand_ins) ||
            (own->flags & SA_RESETHAND && entry->hidden)) &&
           OS_MAY_CALL(SYS_rt_sigprocmask, SIG_SETMASK, 0, 0, sizeof own->mask);
}

/* Returns whether a hidden handler is in force. */
static bool renew_locked(int number)
{
    struct entry *entry = &table[number];
    struct kernel_sigaction found = {0};
    if (!os_signal_action(number, NULL, &found))
        return false;
    struct kernel_sigaction wanted = found;
    actions_hide(number, &wanted);
    runtime_note_action(number, &wanted);
    if (wanted.handler == (void *)SIG_DFL && entry->hidden) {
        entry->by_default = wanted;
        wanted = os_signal_handled_by(run_hidden, !runtime_is_dotnet());
    } else if (needs_stand_in(entry, &wanted)) {
        entry->handled = wanted;
        wanted.handler = actions_stand_in;
        wanted.flags |= SA_SIGINFO;
        wanted.mask = STAND_IN_MASK;
    }
    bool is_in_force = (found.handler == wanted.handler && found.flags == wanted.flags &&
                        found.mask == wanted.mask) ||
                       os_signal_replace(number, &found, &wanted);
    return is_in_force && wanted.handler == (void *)run_hidden;
}

static bool is_the_programs(int number)
{
    enum { FIRST_OF_GLIBC = 32 };
    return os_signal_is_valid(number) && (number < FIRST_OF_GLIBC || number >= SIGRTMIN);
}

static void renew_all(void)
{
    uint64_t mask = os_signal_safe_lock(&lock);
    for (int number = 1; number < NSIG; number++) {
        if (is_the_programs(number))
            renew_locked(number);
    }
    os_signal_safe_unlock(&lock, mask);
}

bool actions_add_all_hidden(const int *numbers, size_t count, hidden_handler *handler)
{
    bool are_in_force = true;
    uint64_t mask = os_signal_safe_lock(&lock);
    for (const int *number = numbers; number < numbers + count; number++) {
        if (!is_the_programs(*number)) {
            are_in_force = false;
            continue;
        }
        table[*number].hidden = handler;
        are_in_force &= renew_locked(*number);
    }
    os_signal_safe_unlock(&lock, mask);
    return are_in_force;
}

bool actions_add_hidden(int number, hidden_handler *handler)
{
    return actions_add_all_hidden(&number, 1, handler);
}

void actions_remove_hidden(int number)
{
    if (actions_has_hidden(number))
        actions_add_hidden(number, NULL);
}

bool actions_has_hidden(int number)
{
    return os_signal_is_valid(number) && table[number].hidden;
}

void actions_expect_samples(void)
{
    if (!has_stand_ins && identity_is_ours() && !atomic_exchange(&has_stand_ins, true))
        renew_all();
}

/* A request may come at any time, so this does not wait for a profiler. */
void actions_note_stack_owner(const void *address)
{
    if (!runtime_note_dotnet_at(address) || !identity_is_ours())
        return;
    has_stand_ins = true;
    renew_all();
}

void actions_before_filter(void)
{
    if (has_stand_ins && identity_is_ours())
        renew_all();
}

void actions_before_setting(int number, const struct sigaction *action)
{
    struct kernel_sigaction found = {0};
    if (action->sa_flags & SA_ONSTACK && os_signal_is_handler(action->sa_handler) &&
        os_signal_is_valid(number) && os_signal_action(number, NULL, &found) &&
        found.handler == (void *)action->sa_handler && !(found.flags & SA_ONSTACK))
        table[number].flagged = found.handler;
}

void actions_after_setting(int number)
{
    if (!is_the_programs(number) || !(has_stand_ins || table[number].hidden) || !identity_is_ours())
        return;
    uint64_t mask = os_signal_safe_lock(&lock);
    renew_locked(number);
    os_signal_safe_unlock(&lock, mask);
}

void actions_after_fork_in_child(void)
{
    lock = (struct lock){0};
}
