#include "process/due_files.h"

#include "base/os/os.h"
#include "base/side_stack.h"
#include "heapdump/profiler.h"
#include "heapdump/scan/snapshot.h"
#include "heapdump/scan/stop/restart.h"
#include "malloc/control.h"
#include "process/memory_limit.h"
#include "process/next.h"
#include "process/profiles.h"
#include "process/signals/actions.h"
#include "process/signals/checkpoint_timer.h"
#include "process/signals/threads.h"
#include "process/turn.h"

atomic_bool due_files_have_schedule;

static struct job job_for(struct due due)
{
    struct job job = {.kinds = due.kinds, .reason = "interval", .state = STAMP_RUNNING};
    job.is_thinned = due.cause == DUE_DEFAULT_TRIGGER;
    job.is_checkpoint = due.cause == DUE_CHECKPOINT;
    if (due.cause == DUE_INTERVAL && jobs_series(PROFILE_CPU)->name.numbering == NUMBERING_TOGGLED)
        job.kinds &= ~PROFILE_CPU;
    if (job.is_checkpoint)
        job.reason = "checkpoint";
    return job;
}

static bool heap_is_at_risk(void)
{
    return heap_profiler_is_running() && schedule_heap_is_at_risk(stack_counters_read_totals());
}

static void save_heap_now(bool is_slow)
{
    if (is_slow) {
        jobs_write_live_checkpoint();
        return;
    }
    if (!(jobs_pending_kinds() & PROFILE_HEAP))
        jobs_begin_sliced(job_for((struct due){PROFILE_HEAP, DUE_CHECKPOINT}));
    jobs_finish_pending(PROFILE_HEAP);
}

/* Returns whether memory should be given back. */
static bool look(void)
{
    unsigned running = jobs_running_kinds();
    struct schedule_moment moment = jobs_moment();
    bool heap_is_slow = jobs_heap_is_slow_to_write();
    unsigned overdue = jobs_pending_kinds() & schedule_cannot_wait(&moment, heap_is_slow);
    if (overdue) {
        jobs_finish_pending(overdue);
        moment = jobs_moment();
    }
    if (running && memory_limit_has_come_closer(moment.now_ns, moment.heap.live / WEIGHT_ONE)) {
        jobs_run(&(struct job){
            .kinds = running, .reason = "memory", .state = STAMP_RUNNING, .is_thinned = true});
        return true;
    }
    bool is_at_risk = heap_is_at_risk();
    jobs_begin_sliced(job_for(schedule_take_due(running, jobs_pending_kinds(), &moment)));
    if (is_at_risk)
        save_heap_now(heap_is_slow);
    jobs_continue(moment.now_ns + SCHEDULE_SLICE_NS);
    /* A dump that has just ended may have been read while the heap was smaller. */
    if (heap_is_at_risk())
        save_heap_now(heap_is_slow);
    return false;
}

static void look_in_turn(void *must_wait)
{
    if (!profiles_belong_here())
        return;
    if (*(bool *)must_wait)
        lock_acquire(&turn_lock);
    else if (!lock_try(&turn_lock))
        return;
    bool should_trim = look();
    lock_release(&turn_lock);
    snapshot_reap();
    if (should_trim)
        malloc_release_memory();
}

static void look_if_wanted(bool may_wait)
{
    bool has_heap = heap_profiler_is_running();
    struct stack_counters_totals heap = {0};
    if (has_heap)
        heap = stack_counters_read_totals();
    int64_t now_ns = os_clock_ns(CLOCK_MONOTONIC);
    bool must_wait = may_wait && has_heap && schedule_heap_is_at_risk(heap);
    bool is_wanted = schedule_wants_look(now_ns, has_heap ? &heap : NULL) ||
                     memory_limit_wants_look(heap.live / WEIGHT_ONE);
    if (is_wanted && profiles_are_enabled() &&
        (must_wait || atomic_load_explicit(&turn_lock.state, memory_order_relaxed) == LOCK_FREE))
        side_stack_run(look_in_turn, &must_wait);
}

void due_files_catch_up(void)
{
    look_if_wanted(false);
}

void due_files_after_heap_activity(void)
{
    look_if_wanted(true);
}

void due_files_start_timer(void)
{
    if (!wrappers_are_in_force())
        return;
    actions_expect_samples();
    restart_expect_timer_signals();
    checkpoint_timer_start(due_files_catch_up);
    thread_setup_adopt();
}
