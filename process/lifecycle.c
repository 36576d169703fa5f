#include "process/lifecycle.h"

#include "base/lock.h"
#include "base/message.h"
#include "base/os/descriptor.h"
#include "base/os/os.h"
#include "base/os/reserved_signal.h"
#include "base/os/signals.h"
#include "base/os/tasks.h"
#include "base/os/thread_pointer.h"
#include "base/os/timers.h"
#include "base/own_memory.h"
#include "base/settings.h"
#include "heapdump/leaks/check.h"
#include "heapdump/scan/roots.h"
#include "malloc/control.h"
#include "malloc/observer.h"
#include "process/concurrent_exit.h"
#include "process/ending.h"
#include "process/exec.h"
#include "process/fatal_signals.h"
#include "process/from_settings.h"
#include "process/glibc_private.h"
#include "process/holder_files.h"
#include "process/identity.h"
#include "process/libc_symbols.h"
#include "process/lost_rights.h"
#include "process/next.h"
#include "process/program.h"
#include "process/reclaim_thread.h"
#include "process/request_channel.h"
#include "process/requests.h"
#include "process/run_identity.h"
#include "process/run_record.h"
#include "process/schedule.h"
#include "process/signals/actions.h"
#include "process/signals/checkpoint_timer.h"
#include "process/signals/stacks.h"
#include "process/signals/threads.h"
#include "profile/gzip_stream.h"
#include "profile/writer.h"
#include "sampler/cpu/sampler.h"
#include "sampler/python/small_objects.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static struct lock starting;

static void on_main_thread_exit(void *unused);
static start_preparer start_in_handler;

/* ---- Start ---- */

/* Safe in a signal handler. */
static void activate_locked(void)
{
    if (profiles_are_enabled())
        return;
    roots_start();
    profiles_enable();
    message_note_stderr_path();
    descriptor_make_room();
    /* Each profiler says for itself that it cannot write. */
    profile_writer_start();
    own_memory_keep_reserve();
    from_settings_apply_labels();
    fatal_signals_catch();
}

/* Adds what is good to have, and that no signal handler may do. */
static void activate_fully_locked(void)
{
    static bool has_run;
    if (has_run)
        return;
    has_run = true;
    program_examine(true);
    /* dlopen would call its free. */
    if (!program_contains_its_malloc())
        gzip_stream_load();
    /* An exec from inside a signal handler can leave it blocked, and glibc would not undo that. */
    os_signal_mask(SIG_UNBLOCK, os_signal_bit(RESERVED_SIGNAL));
    /* When main returns, its thread's destructors run ahead of every atexit handler. */
    if (os_thread_id() == os_process_id())
        __cxa_thread_atexit_impl(on_main_thread_exit, NULL, &starting);
    activate_locked();
    requests_listen(start_in_handler);
}

/* The half of start-up that neither allocates nor needs libc's own constructor to have run. */
static bool start_early(void)
{
    static atomic_bool has_run;
    static bool wants_profilers;
    if (!atomic_exchange(&has_run, true)) {
        identity_adopt();
        message_start();
        wants_profilers = from_settings_start_early();
        libc_symbols_redirect_allocator(wants_profilers);
    }
    return wants_profilers;
}

/* Other libraries' constructors run before ours, and what they allocate counts too. */
void malloc_first_use(void)
{
    int saved_errno = errno;
    if (from_settings_can_start_early())
        start_early();
    errno = saved_errno;
}

/* For work that loads libraries and allocates on hprof's own account. */
struct own_work {
    int saved_errno;
    int cancel_state;
};

static struct own_work begin_own_work(void)
{
    struct own_work work = {.saved_errno = errno};
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &work.cancel_state);
    lock_acquire(&starting);
    malloc_pause_sampling();
    return work;
}

static void end_own_work(struct own_work work)
{
    malloc_resume_sampling();
    lock_release(&starting);
    pthread_setcancelstate(work.cancel_state, NULL);
    errno = work.saved_errno;
}

__attribute__((constructor)) static void start(void)
{
    int saved_errno = errno;
    lifecycle_register_fork_handlers();
    lifecycle_register_exit_handler();
    at_quick_exit(lifecycle_before_abrupt_exit);
    thread_setup_prepare();
    python_small_objects_prepare();
    if (start_early()) {
        struct own_work work = begin_own_work();
        roots_start(); /* it looks for libc's own exit */
        libc_symbols_redirect_wrapped();
        if (wrappers_are_in_force())
            actions_rely_on_wrappers();
        activate_fully_locked();
        from_settings_start();
        holder_files_start();
        end_own_work(work);
    } else if (wrappers_are_in_force()) {
        /* Only the wrappers can keep a request from meeting an exec. */
        program_examine(false);
        requests_listen(start_in_handler);
    }
    run_identity_publish();
    errno = saved_errno;
}

void lifecycle_activate(void)
{
    start_early();
    struct own_work work = begin_own_work();
    activate_fully_locked();
    end_own_work(work);
}

static bool start_in_handler(void (*start_profilers)(void *context), void *context)
{
    if (!lock_try(&starting))
        return false;
    activate_locked();
    start_profilers(context);
    lock_release(&starting);
    return true;
}

void lifecycle_allow_leak_checks(void)
{
    static atomic_bool is_allowed;
    if (is_allowed)
        return;
    start_early();
    struct own_work work = begin_own_work();
    program_examine(true);
    if (program_has_own_malloc())
        leak_check_rule_out(PROGRAM_OWN_MALLOC_TEXT);
    leak_check_start();
    is_allowed = true;
    end_own_work(work);
}

bool lifecycle_start_profiler(struct profile_start wanted)
{
    if (!wanted.name || !wanted.name[0])
        return false;
    lifecycle_activate();
    struct own_work work = begin_own_work();
    bool started = profile_start_on_request(wanted);
    end_own_work(work);
    return started;
}

/* ---- Fork ---- */

/* A bit for each fork under way, since a signal handler may fork inside another. */
static _Thread_local unsigned froze_for_forks;

static bool take_froze_for_fork(void)
{
    bool froze = froze_for_forks & 1;
    froze_for_forks >>= 1;
    return froze;
}

void lifecycle_before_lone_fork(void)
{
    leak_check_before_fork();
    /* Both processes would keep it, and reusing it would cost page faults all the same. */
    malloc_release_surplus(SURPLUS_LARGE);
}

/* As in glibc, a lone thread takes no lock, so a handler may jump out of its fork. A fork from a
 * handler may find its own thread inside the allocator. */
static void before_fork(void)
{
    lifecycle_before_lone_fork();
    bool freezes = !tasks_was_always_alone() && !malloc_is_interrupted();
    if (freezes)
        malloc_before_fork();
    froze_for_forks = froze_for_forks << 1 | freezes;
}

static void after_fork_in_parent(void)
{
    int saved_errno = errno;
    if (take_froze_for_fork())
        malloc_after_fork_in_parent();
    errno = saved_errno;
}

static void start_afresh_in_child(void)
{
    /* The parent may signal it at once, and a handler that exits must find it whole. */
    bool blocks = profiles_are_enabled();
    uint64_t mask = blocks ? os_signal_block_handlers() : 0;
    identity_adopt();
    os_libc_thread_id_after_fork_in_child();
    thread_pointer_after_fork_in_child();
    reclaim_thread_after_fork_in_child();
    reserved_signal_after_fork_in_child();
    signal_stack_after_fork_in_child();
    request_channel_after_fork_in_child();
    leak_check_after_fork_in_child();
    holder_files_after_fork_in_child();
    actions_after_fork_in_child();
    checkpoint_timer_after_fork_in_child();
    concurrent_exit_after_fork_in_child();
    starting = (struct lock){0};
    ending_after_fork_in_child();
    exec_after_fork_in_child();
    if (profiles_are_enabled()) {
        fatal_signals_release_if_immune();
        message_after_fork_in_child();
        descriptor_make_room();
        run_identity_after_fork_in_child();
        run_record_after_fork_in_child();
        profiles_after_fork_in_child();
        lost_rights_after_fork_in_child();
    }
    if (blocks)
        os_signal_mask(SIG_SETMASK, mask);
}

static void after_fork_in_child(void)
{
    int saved_errno = errno;
    if (take_froze_for_fork())
        malloc_after_fork_in_child();
    start_afresh_in_child();
    errno = saved_errno;
}

void lifecycle_after_raw_fork_in_child(bool is_profiled)
{
    int saved_errno = errno;
    if (is_profiled) {
        start_afresh_in_child();
    } else {
        /* What a thread that it starts would wait for. */
        malloc_after_raw_fork_in_child();
        reclaim_thread_after_fork_in_child();
        cpu_sampler_abandon();
    }
    errno = saved_errno;
}

/* Registered first, ours are the innermost: others may allocate, or wait for threads that do. */
void lifecycle_register_fork_handlers(void)
{
    static atomic_bool registered;
    if (!atomic_exchange(&registered, true))
        NEXT(__register_atfork)
    (before_fork, after_fork_in_parent, after_fork_in_child, NULL);
}

/* ---- Exit ---- */

static void hold_stderr(void)
{
    if (profiles_belong_here())
        message_hold_stderr();
}

void lifecycle_before_daemon(void)
{
    profiles_write_before_daemon();
    run_record_daemon();
}

void lifecycle_before_exit_handlers(int status)
{
    hold_stderr();
    if (profiles_belong_here())
        concurrent_exit_admit(status);
    holder_files_write_at_exit();
}

/* tar and xz do so at the end of main, to catch write errors. A daemon has forked first. */
void lifecycle_before_closing_stderr(void)
{
    if (!identity_is_fork_child())
        hold_stderr();
}

static void on_main_thread_exit(void *unused)
{
    (void)unused;
    hold_stderr();
    holder_files_write_at_exit();
}

static void write_last_reports(void)
{
    if (!ending_begin_last_files())
        return;
    unsigned announced = from_settings_announces_files() ? profiles_running() : 0;
    profiles_stop_at_exit(PROFILE_CPU);
    profiles_tell_how_to_read(announced);
    run_record_begin_verdict();
    profiles_write_last_dump(leak_check_scan_at_exit());
    if (leak_check_report_at_exit())
        run_record_leaks();
    run_record_end_verdict();
    profiles_abandon(PROFILE_HEAP);
    ending_finish();
}

/* A second exit goes on with the new status, but uses up the spare handlers. A thread that came to
 * exit after that would find none to hold it back, and end the process with its own status. */
static void exit_with_other_status(int status)
{
    if (tasks_was_always_alone())
        NEXT(exit)(status);
    fcloseall();
    NEXT(_exit)(status);
}

static void after_all_exit_handlers(int status, void *unused)
{
    (void)unused;
    if (settings.run_folder)
        run_record_libraries();
    if (!profiles_belong_here())
        return;
    enum exit_role turn = concurrent_exit_take();
    if (turn == EXIT_ROLE_REPORT) {
        write_last_reports();
        concurrent_exit_finish();
    } else if (turn == EXIT_ROLE_WAIT) {
        NEXT(on_exit)(after_all_exit_handlers, NULL); /* for the next latecomer */
        concurrent_exit_wait(status);
    }
    int final_status = concurrent_exit_status(status);
    if (!run_record_has_verdict())
        final_status = leak_check_exit_status(final_status);
    if (final_status != status)
        exit_with_other_status(final_status);
}

/* Registered first, it runs last: even after the loader's handler, which runs the destructors. */
void lifecycle_register_exit_handler(void)
{
    static atomic_bool registered;
    if (atomic_exchange(&registered, true))
        return;
    for (int i = 0; i < CONCURRENT_EXIT_HANDLERS; i++)
        NEXT(on_exit)(after_all_exit_handlers, NULL);
}

/* No leak check here: the program has had no chance to free anything. */
void lifecycle_before_abrupt_exit(void)
{
    if (!ending_begin_last_files())
        return;
    profiles_stop_at_exit(PROFILE_BOTH);
    if (identity_is_fork_child()) {
        run_record_cut_short();
        return;
    }
    run_record_begin_verdict();
    leak_check_note_abrupt_exit();
    run_record_end_verdict();
}
