#include "heapdump/scan/safe_read.h"

#include "base/compiler.h"
#include "base/os/signals.h"

#include <setjmp.h>
#include <stddef.h>

static const int fault_signals[] = {SIGSEGV, SIGBUS};

static struct kernel_sigaction program_actions[COUNT_OF(fault_signals)];
static uint64_t caller_mask;
static sigjmp_buf *volatile escape;
static volatile uintptr_t fault_address;

static void restore_actions(void)
{
    for (size_t i = 0; i < COUNT_OF(fault_signals); i++)
        os_signal_action(fault_signals[i], &program_actions[i], NULL);
}

static void unblock_faults(void)
{
    os_signal_mask(SIG_UNBLOCK, os_signal_bit(SIGSEGV) | os_signal_bit(SIGBUS));
}

static void on_fault(int number, siginfo_t *info, void *context)
{
    (void)number;
    (void)context;
    bool was_sent = info->si_code <= 0;
    if (was_sent)
        return;
    /* Not a guarded read: it happens again on return, and takes its usual course. */
    if (!escape || !info->si_addr) {
        restore_actions();
        return;
    }
    fault_address = (uintptr_t)info->si_addr;
    unblock_faults();
    siglongjmp(*escape, 1);
}

void safe_read_begin(void)
{
    struct kernel_sigaction action = os_signal_handled_by(on_fault, false);
    for (size_t i = 0; i < COUNT_OF(fault_signals); i++)
        os_signal_action(fault_signals[i], &action, &program_actions[i]);
    caller_mask = os_signal_mask(SIG_BLOCK, 0);
    unblock_faults();
}

void safe_read_end(void)
{
    os_signal_mask(SIG_SETMASK, caller_mask);
    restore_actions();
}

uintptr_t safe_read_run(void (*function)(void *context), void *context)
{
    sigjmp_buf here;
    fault_address = 0;
    if (!sigsetjmp(here, false)) {
        escape = &here;
        function(context);
    }
    escape = NULL;
    return fault_address;
}
