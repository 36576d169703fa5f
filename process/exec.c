#include "process/exec.h"

#include "base/compiler.h"
#include "base/message.h"
#include "base/os/os.h"
#include "base/os/reserved_signal.h"
#include "base/os/signals.h"
#include "malloc/control.h"
#include "process/ending.h"
#include "process/identity.h"
#include "process/lost_rights.h"
#include "process/profiles.h"
#include "process/reclaim_thread.h"
#include "process/run_identity.h"
#include "process/run_record.h"
#include "process/signals/checkpoint_timer.h"

#include <errno.h>

/* This thread's execs that have not ended, and those of them that have stopped the timers. A signal
 * handler may begin one inside another. The child of a vfork counts none. */
static _Thread_local struct execs {
    unsigned begun, prepared;
} execs;

static void prepare_once(bool may_succeed, struct program_name name, char *const *environment,
                         bool owns_memory)
{
    execs.begun += owns_memory;
    if (may_succeed)
        run_record_exec();
    bool has_turn = may_succeed && ending_begin();
    uint64_t mask = os_signal_block_handlers();
    if (has_turn) {
        profiles_write_before_exec();
        ending_await_exec();
    }
    if (profiles_belong_here())
        cpu_profile_before_exec();
    if (profiles_are_enabled()) {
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

void exec_prepare(bool may_succeed, struct program_name name, char *const *environment)
{
    bool owns_memory = identity_is_ours();
    prepare_once(may_succeed, name, environment, owns_memory);
    /* Handlers that were held back have just run. One may have jumped, but only within itself. */
    while (owns_memory && !execs.prepared)
        prepare_once(false, name, environment, owns_memory);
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
    ending_after_failed_exec();
}

void exec_after_failure(void)
{
    uint64_t mask = os_signal_block_handlers();
    if (profiles_are_enabled())
        lost_rights_after_failed_exec();
    run_record_failed_exec();
    if (identity_is_ours())
        end_own_exec();
    os_signal_mask(SIG_SETMASK, mask);
}

void exec_before_jump(void)
{
    while (UNLIKELY(execs.begun) && identity_is_ours())
        exec_after_failure();
}

long exec_ask_to_be_traced(long (*ask)(void))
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

void exec_silence_for_memory_test(void)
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

void exec_after_fork_in_child(void)
{
    execs = (struct execs){0};
}
