#include "process/signals/hidden_handlers.h"

#include "base/os/signals.h"
#include "process/identity.h"

#include <stdatomic.h>

/* The kernel's table says whether ours is in force, so a vfork child, which has a table of its
 * own, needs no state of its own. */
static _Atomic(hidden_handler *) handlers[NSIG];
static struct kernel_sigaction hidden_defaults[NSIG];     /* with the program's flags and mask */
static _Atomic(hidden_handler *) one_shot_handlers[NSIG]; /* the program's */
static struct lock lock;
static atomic_bool avoids_signal_stacks;

static void dispatch(int number, siginfo_t *info, void *context)
{
    hidden_handler *handler = handlers[number];
    if (handler)
        handler(number, info, context);
}

/* Leaves the action that was there in `found`. */
static bool take_if_default(int number, struct kernel_sigaction *found)
{
    struct kernel_sigaction ours = os_signal_handled_by(dispatch, !avoids_signal_stacks);
    if (!os_signal_action(number, NULL, found) || found->handler != (void *)SIG_DFL)
        return found->handler == ours.handler;
    hidden_defaults[number] = *found;
    return os_signal_replace(number, found, &ours);
}

static bool can_be_handled(int number)
{
    enum { FIRST_OF_GLIBC = 32 };
    return os_signal_is_valid(number) && (number < FIRST_OF_GLIBC || number >= SIGRTMIN);
}

bool hidden_handler_install_all(const int *numbers, size_t count, hidden_handler *handler)
{
    bool are_in_force = true;
    uint64_t mask = os_signal_safe_lock(&lock);
    for (const int *number = numbers; number < numbers + count; number++) {
        if (!can_be_handled(*number)) {
            are_in_force = false;
            continue;
        }
        handlers[*number] = handler;
        are_in_force &= take_if_default(*number, &(struct kernel_sigaction){0});
    }
    os_signal_safe_unlock(&lock, mask);
    return are_in_force;
}

bool hidden_handler_install(int number, hidden_handler *handler)
{
    return hidden_handler_install_all(&number, 1, handler);
}

void hidden_handler_remove(int number)
{
    if (!hidden_handler_exists(number))
        return;
    uint64_t mask = os_signal_safe_lock(&lock);
    struct kernel_sigaction found = {0};
    if (os_signal_action(number, NULL, &found) && found.handler == (void *)dispatch)
        os_signal_replace(number, &found, &hidden_defaults[number]);
    handlers[number] = NULL;
    os_signal_safe_unlock(&lock, mask);
}

void hidden_handler_avoid_signal_stacks(void)
{
    if (!identity_is_ours() || atomic_exchange(&avoids_signal_stacks, true))
        return;
    uint64_t mask = os_signal_safe_lock(&lock);
    struct kernel_sigaction ours = os_signal_handled_by(dispatch, false), found = {0};
    for (int number = 1; number < NSIG; number++) {
        if (handlers[number] && os_signal_action(number, NULL, &found) &&
            found.handler == ours.handler)
            os_signal_replace(number, &found, &ours);
    }
    os_signal_safe_unlock(&lock, mask);
}

bool hidden_handler_exists(int number)
{
    return os_signal_is_valid(number) && handlers[number];
}

void signal_die_of(int number)
{
    struct kernel_sigaction plain = {.handler = (void *)SIG_DFL}, found = {0};
    os_signal_action(number, &plain, &found);
    os_signal_raise(number);
    uint64_t mask = os_signal_mask(SIG_UNBLOCK, os_signal_bit(number));
    /* The default was to ignore it, as it always is for the first process of a container. */
    os_signal_mask(SIG_SETMASK, mask);
    os_signal_replace(number, &plain, &found);
}

/* Under SA_RESETHAND the kernel brings the default back, past the wrappers. */
static void run_one_shot(int number, siginfo_t *info, void *context)
{
    hidden_handler *handler = one_shot_handlers[number];
    hidden_handler_renew(number);
    handler(number, info, context);
}

static void precede_if_one_shot(int number, struct kernel_sigaction found)
{
    if (!(found.flags & SA_RESETHAND) || !os_signal_is_handler(found.handler) ||
        found.handler == (void *)run_one_shot)
        return;
    struct kernel_sigaction preceded = found;
    preceded.handler = (void *)run_one_shot;
    one_shot_handlers[number] = found.handler;
    os_signal_replace(number, &found, &preceded);
}

void hidden_handler_renew(int number)
{
    if (!hidden_handler_exists(number) || !identity_is_ours())
        return;
    uint64_t mask = os_signal_safe_lock(&lock);
    struct kernel_sigaction found = {0};
    if (handlers[number] && !take_if_default(number, &found))
        precede_if_one_shot(number, found);
    os_signal_safe_unlock(&lock, mask);
}

void hidden_handler_hide_in_action(int number, struct sigaction *old)
{
    if (old->sa_sigaction == run_one_shot)
        old->sa_sigaction = one_shot_handlers[number];
    if (old->sa_sigaction != dispatch)
        return;
    const struct kernel_sigaction *hidden = &hidden_defaults[number];
    old->sa_handler = SIG_DFL;
    old->sa_flags = (int)hidden->flags;
    old->sa_restorer = hidden->restorer;
    os_signal_set_bits(&old->sa_mask, hidden->mask);
}

sighandler_t hidden_handler_hide(int number, sighandler_t old)
{
    if ((void *)old == (void *)run_one_shot)
        return (sighandler_t)(void *)one_shot_handlers[number];
    return (void *)old == (void *)dispatch ? SIG_DFL : old;
}

void hidden_handler_after_fork_in_child(void)
{
    lock = (struct lock){0};
}
