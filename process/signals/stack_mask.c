#include "process/signals/stack_mask.h"

#include "base/numbers.h"
#include "base/os/reserved_signal.h"
#include "base/os/signals.h"
#include "base/os/threads.h"
#include "process/identity.h"

#include <stdatomic.h>

/* Below this there may be no room for one frame. */
#define TINY_STACK_BYTES (6 * KIB)
#define RESERVED_BIT os_signal_bit(RESERVED_SIGNAL)

static atomic_bool is_enabled, has_small_stack, has_tiny_stack, is_required, is_up;
static _Atomic(uint64_t) masked_signals;

static bool needs_mask(const struct kernel_sigaction *action)
{
    /* A handler with SA_NODEFER may leave by longjmp and never restore the mask. */
    return os_signal_is_handler(action->handler) && !(action->mask & RESERVED_BIT) &&
           (action->flags & (SA_ONSTACK | SA_NODEFER)) == SA_ONSTACK;
}

static void signal_stack_mask_handler(int number)
{
    struct kernel_sigaction found = {0};
    if (!os_signal_action(number, NULL, &found) || !needs_mask(&found))
        return;
    struct kernel_sigaction masked = found;
    masked.mask |= RESERVED_BIT;
    masked_signals |= os_signal_bit(number);
    os_signal_replace(number, &found, &masked);
}

static void update(void)
{
    if (!has_small_stack || !identity_is_ours())
        return;
    if (has_tiny_stack)
        reserved_signal_avoid_signal_stacks();
    if (!is_enabled || atomic_exchange(&is_up, true))
        return;
    for (int number = 1; number < NSIG; number++)
        signal_stack_mask_handler(number);
}

void signal_stack_mask_enable(void)
{
    is_enabled = true;
    update();
}

void signal_stack_mask_note_stack(size_t bytes)
{
    if (bytes < TINY_STACK_BYTES)
        has_tiny_stack = true;
    if (bytes < OS_ROOMY_SIGNAL_STACK_BYTES)
        has_small_stack = true;
    update();
}

void signal_stack_mask_require(void)
{
    has_small_stack = is_required = true;
    signal_stack_mask_enable();
}

void signal_stack_mask_hide_in_action(int number, struct sigaction *old)
{
    if (masked_signals & os_signal_bit(number))
        os_signal_set_bits(&old->sa_mask, os_signal_bits(&old->sa_mask) & ~RESERVED_BIT);
}

void signal_stack_mask_renew(int number)
{
    if (!is_up || !os_signal_is_valid(number) || !identity_is_ours())
        return;
    masked_signals &= ~os_signal_bit(number);
    signal_stack_mask_handler(number);
}

void signal_stack_mask_lift_outside_handlers(const sigset_t *unblocked)
{
    uint64_t masked = atomic_load_explicit(&masked_signals, memory_order_relaxed);
    if (!masked || !(masked & os_signal_bits(unblocked)))
        return;
    stack_t stack = {0};
    os_signal_stack(NULL, &stack);
    /* .NET unblocks another signal in mid-handler, and a Go library gives that SA_ONSTACK. */
    bool handles_fault = is_required && os_signal_mask(SIG_BLOCK, 0) & ~os_signal_bits(unblocked) &
                                            os_signal_bit(SIGSEGV);
    if (!(stack.ss_flags & SS_ONSTACK) && !handles_fault)
        os_signal_mask(SIG_UNBLOCK, RESERVED_BIT);
}
