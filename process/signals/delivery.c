#include "process/signals/delivery.h"

#include "base/arch/unwind.h"
#include "base/numbers.h"
#include "base/os/reserved_signal.h"
#include "base/os/threads.h"
#include "process/signals/runtimes.h"
#include "process/signals/stacks.h"

#include <pthread.h>
#include <sys/auxv.h>

#define RESERVED_BIT os_signal_bit(RESERVED_SIGNAL)
#define MAPPING_AREA_BYTES ((uintptr_t)16 << 30)
#define LARGE_FRAME_BYTES (64 * KIB)

static __thread uint64_t open_in_wait;
/* Those whose handlers have had the reserved signal blocked. */
static __thread uint64_t masked_signals;

static bool is_within(uintptr_t bytes, uintptr_t address, uintptr_t other)
{
    return address - other + bytes < 2 * bytes;
}

/* Goroutines' stacks lie far from the main stack, and from the mappings of threads and fibers. */
static bool may_be_goroutine(uintptr_t stack)
{
    return !is_within(MAPPING_AREA_BYTES, stack, (uintptr_t)pthread_self()) &&
           !is_within(MAPPING_AREA_BYTES, stack, getauxval(AT_RANDOM));
}

bool delivery_must_move(const siginfo_t *info, const ucontext_t *context, bool was_flagged)
{
    uintptr_t stack = arch_context_register(context, ARCH_SP);
    bool may_have_overflowed = info->si_signo == SIGSEGV && info->si_code > 0 &&
                               is_within(LARGE_FRAME_BYTES, (uintptr_t)info->si_addr, stack);
    if (!signal_stack_is_hidden(context->uc_stack.ss_sp) || may_have_overflowed)
        return false;
    /* Go's handler must stay, and so must any that may call it. A goroutine has no room. */
    return (was_flagged && !may_be_goroutine(stack)) || !runtime_may_be_go();
}

static bool must_keep_samples_out(const struct kernel_sigaction *action, const stack_t *stack)
{
    /* A handler with SA_NODEFER may leave by longjmp and never restore the mask. */
    return (action->flags & (SA_ONSTACK | SA_NODEFER)) == SA_ONSTACK &&
           (runtime_is_dotnet() ||
            (stack->ss_size && stack->ss_size < OS_ROOMY_SIGNAL_STACK_BYTES));
}

uint64_t delivery_mask(int number, const struct kernel_sigaction *action, const ucontext_t *context)
{
    uint64_t bit = os_signal_bit(number), mask = os_signal_bits(&context->uc_sigmask);
    /* Any other signal might as well have come just before the wait. */
    if (mask & open_in_wait & bit)
        mask = ~open_in_wait;
    if (must_keep_samples_out(action, &context->uc_stack)) {
        masked_signals |= bit;
        mask |= RESERVED_BIT;
    }
    return mask | action->mask | (action->flags & SA_NODEFER ? 0 : bit);
}

const sigset_t *delivery_begin_wait(const sigset_t *mask)
{
    open_in_wait = mask ? ~os_signal_bits(mask) : 0;
    return mask;
}

void delivery_end_wait(void)
{
    open_in_wait = 0;
}

void delivery_before_unblocking(const sigset_t *unblocked)
{
    if (!masked_signals || !(masked_signals & os_signal_bits(unblocked)))
        return;
    stack_t stack = {0};
    os_signal_stack(NULL, &stack);
    /* .NET unblocks another signal in mid-handler, and a Go library gives that SA_ONSTACK. */
    bool handles_fault = runtime_is_dotnet() && os_signal_mask(SIG_BLOCK, 0) &
                                                    ~os_signal_bits(unblocked) &
                                                    os_signal_bit(SIGSEGV);
    if (!(stack.ss_flags & SS_ONSTACK) && !handles_fault)
        os_signal_mask(SIG_UNBLOCK, RESERVED_BIT);
}
