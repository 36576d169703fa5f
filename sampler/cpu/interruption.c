#include "sampler/cpu/interruption.h"

#include "base/arch/unwind.h"
#include "base/os/readable.h"
#include "base/os/signals.h"

static bool is_readable(uintptr_t address, size_t bytes)
{
    return readable_check(&(struct readable_range){0}, address, bytes);
}

/* NULL unless the thread stands at a handler's first instruction, with a handler's arguments. */
static const ucontext_t *context_under_handler(const ucontext_t *context)
{
    const ucontext_t *under =
        arch_signal_context(arch_context_register(context, ARCH_SP) + ARCH_CALL_PUSHES_BYTES);
    int number = (int)arch_context_register(context, ARCH_FIRST_ARGUMENT);
    struct kernel_sigaction action = {0};
    if (arch_context_register(context, ARCH_THIRD_ARGUMENT) != (uintptr_t)under ||
        !os_signal_is_valid(number) || !os_signal_action(number, NULL, &action) ||
        (uintptr_t)action.handler != arch_context_register(context, ARCH_PC))
        return NULL;
    return is_readable((uintptr_t)&under->uc_mcontext, ARCH_CONTEXT_BYTES) ? under : NULL;
}

const ucontext_t *interruption_skip_fresh_handlers(const ucontext_t *context)
{
    const ucontext_t *under = context;
    for (int skipped = 0; under && skipped < NSIG; skipped++) {
        context = under;
        under = context_under_handler(context);
    }
    return context;
}

static bool is_call_at(uintptr_t address)
{
    return is_readable(address, ARCH_SYSTEM_CALL_BYTES) &&
           arch_is_system_call((const uint8_t *)address);
}

bool interruption_is_in_call(const ucontext_t *context)
{
    return is_call_at(arch_context_register(context, ARCH_PC));
}

bool interruption_is_after_call(const ucontext_t *context)
{
    return is_call_at(arch_context_register(context, ARCH_PC) - ARCH_SYSTEM_CALL_BYTES);
}
