#include "process/signals/delivery.h"

#include "base/arch/system_call.h"
#include "base/arch/unwind.h"
#include "base/os/signals.h"
#include "process/signals/stacks.h"

#include <pthread.h>
#include <sys/auxv.h>

#define NEAR_BYTES ((uintptr_t)16 << 30)

static __thread uint64_t open_in_wait;

static bool is_near(uintptr_t address, uintptr_t other)
{
    return address - other + NEAR_BYTES < 2 * NEAR_BYTES;
}

/* In a thread that runs Go code, the hidden stack serves as Go's, and a goroutine's has no room for
 * a frame. Those lie far from the main stack, and from the mappings of threads and fibers. */
bool delivery_may_move(const ucontext_t *context)
{
    uintptr_t stack = arch_context_register(context, ARCH_SP);
    return signal_stack_is_hidden(context->uc_stack.ss_sp) &&
           (is_near(stack, (uintptr_t)pthread_self()) || is_near(stack, getauxval(AT_RANDOM)));
}

uint64_t delivery_mask(int number, const ucontext_t *context)
{
    bool has_ended_wait = open_in_wait & os_signal_bit(number) &&
                          arch_signalled_call(context, &(struct system_call){0});
    uint64_t mask = has_ended_wait ? ~open_in_wait : os_signal_bits(&context->uc_sigmask);
    /* The handler may never return to the wait. */
    if (has_ended_wait)
        open_in_wait = 0;
    return mask;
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
