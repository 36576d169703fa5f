#include "process/signals/runtimes.h"

#include "base/exports.h"
#include "base/os/signals.h"

#include <stdatomic.h>
#include <string.h>

static atomic_bool is_dotnet;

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

bool runtime_action_looks_like_go(unsigned long flags, uint64_t mask)
{
    const unsigned long usual = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
    return (flags & usual) == usual && mask & os_signal_bit(SIGRTMAX);
}

bool runtime_go_is_running(void)
{
    /* Even as a library, it preempts by this signal. */
    struct kernel_sigaction found = {0};
    return os_signal_action(SIGURG, NULL, &found) &&
           runtime_action_looks_like_go(found.flags, found.mask);
}

bool runtime_cancels_for_memory_test(pthread_t thread, const void *caller)
{
    enum { NAME_BYTES = 16 };
    char name[NAME_BYTES];
    return exports_exist_at(caller, "memtest_preserving_test") &&
           pthread_getname_np(thread, name, sizeof name) == 0 &&
           !strncmp(name, "bio_", strlen("bio_"));
}
