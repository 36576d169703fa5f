#include "heapdump/scan/safe_read.h"

#include "base/arch/thread_state.h"
#include "base/compiler.h"
#include "base/numbers.h"
#include "base/os/os.h"
#include "base/os/signals.h"
#include "base/os/tasks.h"
#include "base/os/wait.h"

#include <setjmp.h>
#include <stddef.h>

static const int fault_signals[] = {SIGSEGV, SIGBUS};

static struct kernel_sigaction program_actions[COUNT_OF(fault_signals)];
static uint64_t caller_mask;
static int caller_id;
static _Atomic uint64_t sent_signals;
static sigjmp_buf *volatile escape;
static volatile uintptr_t fault_address;

static void restore_actions(void)
{
    for (size_t i = 0; i < COUNT_OF(fault_signals); i++)
        os_signal_action(fault_signals[i], &program_actions[i], NULL);
}

static void abandon_function(void)
{
    siglongjmp(*escape, 1);
}

/* A fault that is not dealt with happens again on return. */
static void on_fault(int number, siginfo_t *info, void *context)
{
    bool was_sent = info->si_code <= 0;
    if (was_sent) {
        sent_signals |= os_signal_bit(number);
    } else if (os_thread_id() != caller_id) {
        os_sleep_ns(NS_PER_MS);
    } else if (!escape || !info->si_addr) {
        restore_actions();
    } else {
        fault_address = (uintptr_t)info->si_addr;
        /* Only by returning does a handler restore the mask and the protection keys. */
        arch_signalled_jump(context, abandon_function);
    }
}

void safe_read_begin(void)
{
    caller_id = os_thread_id();
    struct kernel_sigaction action = os_signal_handled_by(on_fault, false);
    for (size_t i = 0; i < COUNT_OF(fault_signals); i++)
        os_signal_action(fault_signals[i], &action, &program_actions[i]);
    caller_mask = os_signal_mask(SIG_UNBLOCK, os_signal_bit(SIGSEGV) | os_signal_bit(SIGBUS));
}

void safe_read_end(void)
{
    os_signal_mask(SIG_SETMASK, caller_mask);
    restore_actions();
    for (uint64_t sent = atomic_exchange(&sent_signals, 0); sent; sent &= sent - 1)
        tasks_send_signal(__builtin_ctzll(sent) + 1);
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
