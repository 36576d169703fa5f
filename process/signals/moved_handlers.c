#include "process/signals/moved_handlers.h"

#include "base/arch/signal_frame.h"
#include "base/arch/unwind.h"
#include "base/os/signals.h"
#include "process/identity.h"
#include "process/signals/stacks.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/auxv.h>

#define NEAR_BYTES ((uintptr_t)16 << 30)

static atomic_bool is_enabled;
static void *_Atomic flagged[NSIG];           /* the latest handler to get SA_ONSTACK afterwards */
static struct kernel_sigaction actions[NSIG]; /* the program's, while ours stands in */

static bool is_near(uintptr_t address, uintptr_t other)
{
    return address - other + NEAR_BYTES < 2 * NEAR_BYTES;
}

/* In a thread that runs Go code, the hidden stack serves as Go's, and a goroutine's has no room for
 * a frame. Those lie far from the main stack, and from the mappings of threads and fibers. */
static bool has_room(uintptr_t address)
{
    return is_near(address, (uintptr_t)pthread_self()) || is_near(address, getauxval(AT_RANDOM));
}

/* Ours blocks all signals, since one that came on top of it would stay on the hidden stack. */
static void run(int number, siginfo_t *info, void *context)
{
    const struct kernel_sigaction *action = &actions[number];
    void (*handler)(int, siginfo_t *, void *) = action->handler;
    os_signal_mask(SIG_SETMASK, os_signal_bits(&((ucontext_t *)context)->uc_sigmask) |
                                    action->mask |
                                    (action->flags & SA_NODEFER ? 0 : os_signal_bit(number)));
    handler(number, info, context);
}

static struct arch_signal_next choose(int number, siginfo_t *info, void *context, uintptr_t frame)
{
    (void)info;
    if (!arch_signal_frame_has(frame, context))
        return (struct arch_signal_next){actions[number].handler, 0};
    bool moves = signal_stack_is_hidden(((ucontext_t *)context)->uc_stack.ss_sp) &&
                 has_room(arch_context_register(context, ARCH_SP));
    return (struct arch_signal_next){run, moves ? arch_signal_frame_copy(frame) : 0};
}

ARCH_SIGNAL_ENTRY(moved_handler_entry, choose);

void moved_handler_note(int number, const struct sigaction *action)
{
    struct kernel_sigaction found = {0};
    if (action->sa_flags & SA_ONSTACK && os_signal_is_handler(action->sa_handler) &&
        os_signal_is_valid(number) && os_signal_action(number, NULL, &found) &&
        found.handler == (void *)action->sa_handler && !(found.flags & SA_ONSTACK))
        flagged[number] = found.handler;
}

void moved_handler_renew(int number)
{
    struct kernel_sigaction found = {0};
    if (!is_enabled || !os_signal_is_valid(number) || !flagged[number] || !identity_is_ours() ||
        !os_signal_action(number, NULL, &found) || found.handler != flagged[number] ||
        (found.flags & (SA_ONSTACK | SA_RESETHAND)) != SA_ONSTACK)
        return;
    struct kernel_sigaction ours = {moved_handler_entry, found.flags | SA_SIGINFO, found.restorer,
                                    OS_ALL_BUT_SIGSYS};
    actions[number] = found;
    os_signal_replace(number, &found, &ours);
}

void moved_handlers_enable(void)
{
    if (is_enabled || atomic_exchange(&is_enabled, true))
        return;
    for (int number = 1; number < NSIG; number++)
        moved_handler_renew(number);
}

void moved_handler_hide_in_action(int number, struct sigaction *old)
{
    if (old->sa_sigaction != moved_handler_entry)
        return;
    old->sa_sigaction = actions[number].handler;
    old->sa_flags = (int)actions[number].flags;
    os_signal_set_bits(&old->sa_mask, actions[number].mask);
}

sighandler_t moved_handler_hide(int number, sighandler_t old)
{
    return (void *)old == (void *)moved_handler_entry ? (sighandler_t)actions[number].handler : old;
}
