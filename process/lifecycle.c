#include "process/lifecycle.h"

#include "base/arch/unwind.h"
#include "base/lock.h"
#include "base/message.h"
#include "base/numbers.h"
#include "base/os/descriptor.h"
#include "base/os/os.h"
#include "base/os/reserved_signal.h"
#include "base/os/signals.h"
#include "base/os/tasks.h"
#include "base/os/thread_pointer.h"
#include "base/os/timers.h"
#include "base/os/wait.h"
#include "base/own_memory.h"
#include "base/settings.h"
#include "base/side_stack.h"
#include "base/tool_protocol.h"
#include "heapdump/leaks/check.h"
#include "heapdump/scan/roots.h"
#include "malloc/control.h"
#include "malloc/observer.h"
#include "process/concurrent_exit.h"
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
#include "process/signals/own_death.h"
#include "process/signals/proxy.h"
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

/* Whether any profiler or check has been wanted. Until then, fork, exec and exit cost nothing. */
static atomic_bool is_active;
static struct lock starting;

static void on_fatal_signal(int number, siginfo_t *info, void *context);
static void on_main_thread_exit(void *unused);
static start_preparer start_in_handler;

/* ---- Start ---- */

/* Those that end programs every day. A profile is written first, and the program still dies. */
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

static void release_signals_if_immune(void)
{
    for (size_t i = 0; is_immune() && i < COUNT_OF(fatal_signals); i++) {
        if (!is_fault(fatal_signals[i]) && fatal_signals[i] != SIGABRT)
            actions_remove_hidden(fatal_signals[i]);
    }
}

/* Safe in a signal handler. */
static void activate_locked(void)
{
    if (is_active)
        return;
    is_active = true;
    roots_start();
    profiles_enable();
    message_note_stderr_path();
    descriptor_make_room();
    /* Each profiler says for itself that it cannot write. */
    profile_writer_start();
    own_memory_keep_reserve();
    from_settings_apply_labels();
    actions_add_fatal(fatal_signals, COUNT_OF(fatal_signals), on_fatal_signal);
    release_signals_if_immune();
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
        __cxa_thread_atexit_impl(on_main_thread_exit, NULL, &is_active);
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

/* The thread that writes the last profiles; 0 if none. */
static atomic_int ending_thread;
/* It has written them, and has only the system call to make. */
static atomic_bool is_ending_by_exec;

/* This thread's execs that have not ended, and those of them that have stopped the timers. A signal
 * handler may begin one inside another. The child of a vfork counts none. */
static _Thread_local struct execs {
    unsigned begun, prepared;
} execs;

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
    bool blocks = is_active;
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
    ending_thread = 0;
    is_ending_by_exec = false;
    execs = (struct execs){0};
    if (is_active) {
        release_signals_if_immune();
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

/* ---- Exec ---- */

/* Threads take turns, so that one cannot end the process while another writes its profiles. A
 * signal arrives only between two files, so its handler may go on with the turn that it interrupts.
 */
static bool begin_ending(void)
{
    enum { PATIENCE_MS = 10000 };
    if (!profiles_belong_here())
        return false;
    int self = os_thread_id(), ahead = 0;
    for (int waited_ms = 0; waited_ms < PATIENCE_MS; waited_ms++) {
        /* An exec's turn lasts as long as its silence. */
        int other = is_ending_by_exec && !schedule_is_silent() ? ahead : 0;
        if (atomic_compare_exchange_strong(&ending_thread, &other, self) || other == self) {
            is_ending_by_exec = false;
            concurrent_exit_give_way_to(ahead);
            return true;
        }
        ahead = other;
        os_sleep_ns(NS_PER_MS);
    }
    return false;
}

static void prepare_exec(bool may_succeed, struct program_name name, char *const *environment,
                         bool owns_memory)
{
    execs.begun += owns_memory;
    if (may_succeed)
        run_record_exec();
    bool has_turn = may_succeed && begin_ending();
    uint64_t mask = os_signal_block_handlers();
    if (has_turn) {
        profiles_write_before_exec();
        schedule_set_silent(true); /* anew, however long the writing took */
        is_ending_by_exec = true;
    }
    if (profiles_belong_here())
        cpu_profile_before_exec();
    if (is_active) {
        bool is_passed_on = run_identity_is_passed_on(NOTE_CPU_OWNER, environment) ||
                            run_identity_is_passed_on(NOTE_HEAP_OWNER, environment);
        if (is_passed_on && may_succeed && os_has_mixed_ids())
            message_print(
                "what process %d runs next is not profiled: its real and effective IDs differ, "
                "so the loader will ignore LD_PRELOAD",
                os_process_id());
        lost_rights_before_exec(name, environment);
    }
    reserved_signal_before_exec(owns_memory);
    execs.prepared += owns_memory;
    os_signal_mask(SIG_SETMASK, mask);
}

void lifecycle_before_exec(bool may_succeed, struct program_name name, char *const *environment)
{
    bool owns_memory = identity_is_ours();
    prepare_exec(may_succeed, name, environment, owns_memory);
    /* Handlers that were held back have just run. One may have jumped, but only within itself. */
    while (owns_memory && !execs.prepared)
        prepare_exec(false, name, environment, owns_memory);
}

static void end_own_exec(void)
{
    execs.begun -= execs.begun > 0;
    if (execs.prepared) {
        execs.prepared--;
        reserved_signal_after_failed_exec();
        if (profiles_belong_here())
            cpu_profile_after_failed_exec();
    }
    int self = os_thread_id();
    if (ending_thread == self) {
        profiles_after_failed_exec();
        is_ending_by_exec = false;
        schedule_set_silent(false);
        atomic_compare_exchange_strong(&ending_thread, &self, 0); /* unless it was taken over */
    }
}

void lifecycle_after_failed_exec(void)
{
    uint64_t mask = os_signal_block_handlers();
    if (is_active)
        lost_rights_after_failed_exec();
    run_record_failed_exec();
    if (identity_is_ours())
        end_own_exec();
    os_signal_mask(SIG_SETMASK, mask);
}

void lifecycle_before_jump(void)
{
    while (UNLIKELY(execs.begun) && identity_is_ours())
        lifecycle_after_failed_exec();
}

long lifecycle_ask_to_be_traced(long (*ask)(void))
{
    if (!profiles_belong_here())
        return ask();
    uint64_t mask = os_signal_block_handlers();
    checkpoint_timer_detach();
    cpu_profile_before_exec();
    long result = ask();
    int saved_errno = errno;
    if (result != 0) {
        cpu_profile_after_failed_exec();
        checkpoint_timer_attach();
    }
    os_signal_mask(SIG_SETMASK, mask);
    errno = saved_errno;
    return result;
}

void lifecycle_before_memory_test(void)
{
    static atomic_bool has_begun;
    if (!identity_is_ours() || atomic_exchange(&has_begun, true))
        return;
    int saved_errno = errno;
    uint64_t mask = os_signal_block_handlers();
    if (profiles_belong_here()) {
        checkpoint_timer_detach();
        cpu_profile_before_exec();
    }
    reclaim_thread_retire();
    /* Redis lists the mappings in an array of 128, and does not check that bound. */
    malloc_join_mappings();
    os_signal_mask(SIG_SETMASK, mask);
    errno = saved_errno;
}

void lifecycle_before_daemon(void)
{
    profiles_write_before_daemon();
    run_record_daemon();
}

/* ---- Exit ---- */

static void hold_stderr(void)
{
    if (profiles_belong_here())
        message_hold_stderr();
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

/* The program may be ending because it has run out of descriptors or memory. */
static bool begin_last_files(void)
{
    if (!begin_ending())
        return false;
    message_release_stderr();
    descriptor_raise_limit();
    own_memory_open_reserve();
    return true;
}

static void write_last_reports(void)
{
    if (!begin_last_files())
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
    ending_thread = 0;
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
    if (!begin_last_files())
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
    if (!begin_last_files())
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
