#include "process/signals/runtimes.h"

#include "base/exports.h"
#include "base/os/signals.h"

#include <stdatomic.h>

static atomic_bool is_dotnet, may_be_go;

bool runtime_note_dotnet_at(const void *address)
{
    return !is_dotnet &&
           (exports_exist_at(address, "coreclr_initialize") ||
            exports_exist_at(address, "DotNetRuntimeInfo")) &&
           !atomic_exchange(&is_dotnet, true);
}

bool runtime_is_dotnet(void)
{
    return is_dotnet;
}

/* Even as a library, Go handles both with all signals blocked: SIGURG since 1.14. */
void runtime_note_action(int number, const struct kernel_sigaction *action)
{
    const unsigned long flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
    if ((number == SIGURG || number == SIGPIPE) && (action->flags & flags) == flags &&
        action->mask & os_signal_bit(SIGRTMAX))
        may_be_go = true;
}

bool runtime_may_be_go(void)
{
    /* Without cgo, it sets its handlers past libc too. */
    struct kernel_sigaction found = {0};
    if (!may_be_go && os_signal_action(SIGURG, NULL, &found) &&
        found.mask & os_signal_bit(SIGSYS)) /* which no stand-in blocks */
        runtime_note_action(SIGURG, &found);
    return may_be_go;
}
