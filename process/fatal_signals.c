#include "process/fatal_signals.h"

#include "base/arch/unwind.h"
#include "base/numbers.h"
#include "base/os/os.h"
#include "base/os/signals.h"
#include "base/side_stack.h"
#include "base/tool_protocol.h"
#include "heapdump/leaks/check.h"
#include "process/ending.h"
#include "process/profiles.h"
#include "process/run_record.h"
#include "process/signals/actions.h"
#include "process/signals/own_death.h"
#include "process/signals/proxy.h"
#include "profile/writer.h"

/* Those that end programs every day. */
static const int fatal_signals[] = {SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGPIPE, SIGABRT, SIGSEGV,
                                    SIGBUS,  SIGILL, SIGFPE, SIGTRAP, SIGALRM, SIGXCPU};

static bool is_fault(int number)
{
    return number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE;
}

/* The first process of a container dies of no signal but its own faults, in which abort ends too.
 */
static bool is_immune(void)
{
    return os_process_id() == 1;
}

void fatal_signals_release_if_immune(void)
{
    for (size_t i = 0; is_immune() && i < COUNT_OF(fatal_signals); i++) {
        if (!is_fault(fatal_signals[i]) && fatal_signals[i] != SIGABRT)
            actions_remove_hidden(fatal_signals[i]);
    }
}

static bool has_interrupted_own_work(const ucontext_t *context)
{
    uintptr_t top, caller_sp;
    return side_stack_find(arch_context_register(context, ARCH_SP), &top, &caller_sp);
}

struct death {
    int signal, thread_id;
    const ucontext_t *context;
};

static void write_before_death(void *argument)
{
    const struct death *death = argument;
    if (!ending_begin_last_files())
        return;
    if (run_signal_is_crash(death->signal))
        profile_writer_note_crash(death->signal);
    else if (death->signal != SIGPIPE && leak_check_is_due_at_exit()) /* that ends most pipelines */
        run_record_stopped();
    profiles_stop_at_signal();
    run_record_crash(death->signal, death->thread_id, death->context);
}

/* May run under any thread pointer. */
static void on_fatal_signal(int number, siginfo_t *info, void *context)
{
    bool was_sent = info->si_code <= 0;
    /* abort goes on to a fault, but from glibc 2.41 on with every signal blocked. */
    bool is_abort =
        number == SIGABRT && info->si_code == SI_TKILL && info->si_pid == os_process_id();
    if (is_immune() && was_sent && !is_abort)
        return;
    own_death_note_begun();
    /* An abort inside hprof's own work may hold the locks that writing needs. */
    if (!(is_abort && has_interrupted_own_work(context)))
        proxy_run_last_work(write_before_death, &(struct death){number, os_thread_id(), context});
    /* On return the fault comes again, and meets the default action. */
    if (is_immune())
        actions_remove_hidden(number);
    else
        os_signal_die_of(number);
}

void fatal_signals_catch(void)
{
    actions_add_fatal(fatal_signals, COUNT_OF(fatal_signals), on_fatal_signal);
    fatal_signals_release_if_immune();
}
