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

static void *_Atomic handlers[NSIG];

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

static struct arch_signal_next choose(int number, siginfo_t *info, void *unused, uintptr_t frame)
{
    (void)info;
    (void)unused;
    const ucontext_t *context = arch_signal_frame_context(frame);
    bool moves = signal_stack_is_hidden(context->uc_stack.ss_sp) &&
                 has_room(arch_context_register(context, ARCH_SP));
    return (struct arch_signal_next){handlers[number], moves ? arch_signal_frame_copy(frame) : 0};
}

ARCH_SIGNAL_ENTRY(moved_handler_entry, choose);

sighandler_t moved_handler_hide(int number, sighandler_t old)
{
    return (void *)old == (void *)moved_handler_entry ? (sighandler_t)handlers[number] : old;
}

bool moved_handler_is_due(int number, const struct sigaction *action)
{
    struct kernel_sigaction found = {0};
    if ((action->sa_flags & (SA_ONSTACK | SA_RESETHAND)) != SA_ONSTACK ||
        !os_signal_is_handler(action->sa_handler) || !os_signal_is_valid(number) ||
        !os_signal_action(number, NULL, &found))
        return false;
    if (found.handler == (void *)moved_handler_entry)
        return handlers[number] == (void *)action->sa_handler;
    return found.handler == (void *)action->sa_handler && !(found.flags & SA_ONSTACK);
}

void moved_handler_take_over(int number)
{
    struct kernel_sigaction found = {0};
    if (!identity_is_ours() || !os_signal_action(number, NULL, &found) ||
        !os_signal_is_handler(found.handler) || found.handler == (void *)moved_handler_entry)
        return;
    struct kernel_sigaction ours = found;
    ours.handler = (void *)moved_handler_entry;
    handlers[number] = found.handler;
    os_signal_replace(number, &found, &ours);
}
