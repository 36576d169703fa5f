#include "heapdump/scan/stop/by_signal.h"

#include "base/os/os.h"
#include "base/os/reserved_signal.h"
#include "base/os/tasks.h"
#include "base/os/wait.h"
#include "heapdump/scan/stop/restart.h"

/* A thread that sleeps through this many polls, some 10 ms, has the signal blocked. One that is
 * awake may only be waiting for a CPU, so it gets longer if it is seen to block it, and until the
 * deadline if not. */
enum { MAX_ROUNDS_ASLEEP = 9, MAX_ROUNDS_BLOCKING = 100 };

/* Lives on the suspended thread's stack. */
struct answer {
    struct answer *next;
    int id;
    const ucontext_t *context;
    uintptr_t thread_pointer;
    struct system_call call;
    enum { CALL_NONE, CALL_INTERRUPTED, CALL_RESTARTABLE } call_state;
    atomic_int is_released;
};

/* The list ends in `list_end`, and is NULL while no stop is under way. */
static struct answer list_end;
static struct answer *_Atomic answers;

static bool join_list(struct answer *self)
{
    self->next = answers;
    while (self->next) {
        /* Publishes *self to collect_answers and by_signal_resume_threads. */
        if (atomic_compare_exchange_weak(&answers, &self->next, self))
            return true;
    }
    return false;
}

static void identify_call(struct answer *answer, const struct system_call *seen)
{
    if (answer->call_state == CALL_INTERRUPTED)
        answer->call_state = restart_complete_signalled(&answer->call, answer->context, seen)
                                 ? CALL_RESTARTABLE
                                 : CALL_NONE;
}

static bool suspend(const siginfo_t *info, ucontext_t *context)
{
    if (info->si_code != SI_TIMER || info->si_value.sival_ptr != &list_end)
        return false;
    struct answer self = {
        .id = os_thread_id(),
        .context = context,
        .thread_pointer = (uintptr_t)__builtin_thread_pointer(),
    };
    if (arch_signalled_call(context, &self.call))
        self.call_state = CALL_INTERRUPTED;
    if (join_list(&self)) {
        /* Pairs with by_signal_resume_threads. */
        while (!self.is_released)
            os_wait_while(&self.is_released, false);
    }
    if (self.call_state == CALL_RESTARTABLE)
        restart_on_return(context, &self.call);
    else if (self.call_state == CALL_INTERRUPTED) /* too late for the stopping thread to see */
        restart_interrupted_call(context);
    return true;
}

/* Returns whether the thread may yet answer. */
static bool ask_to_suspend(struct world_thread *thread)
{
    if (!thread->is_signalled && !task_blocks_signal(thread->id, RESERVED_SIGNAL)) {
        task_find_call(thread->id, &thread->seen_call);
        thread->is_signalled = task_send_timer_signal(thread->id, RESERVED_SIGNAL, &list_end);
        if (thread->is_signalled)
            return true;
    }
    struct task_status status = task_status(thread->id);
    if (status.has_ended) {
        thread->state = THREAD_ENDED;
        return false;
    }
    if (thread->is_signalled && !status.is_asleep)
        return true;
    return ++thread->unanswered_rounds <
           (status.is_asleep ? MAX_ROUNDS_ASLEEP : MAX_ROUNDS_BLOCKING);
}

/* Takes the answers that came after `seen`, and returns the newest. */
static const struct answer *collect_answers(struct world *world, const struct answer *seen)
{
    struct answer *newest = answers;
    for (struct answer *answer = newest; answer != seen; answer = answer->next) {
        struct world_thread *thread = world_find(world, answer->id);
        if (!thread || thread->state != THREAD_RUNNING)
            continue;
        thread->state = THREAD_SUSPENDED;
        arch_context_registers(answer->context, thread->registers);
        thread->thread_pointer = answer->thread_pointer;
        world_add_registers(world, arch_signalled_integers(answer->context));
        world_add_registers(world, arch_signalled_vectors(answer->context));
        identify_call(answer, &thread->seen_call);
    }
    return newest;
}

void by_signal_stop_threads(struct world *world)
{
    if (!answers && !reserved_signal_listen(suspend))
        return;
    if (!answers)
        answers = &list_end;
    const struct answer *seen = &list_end;
    bool expects_answers = true;
    for (unsigned round = 0; expects_answers; round++) {
        expects_answers = false;
        for (struct world_thread *thread = world_begin(world); thread < world_end(world); thread++)
            expects_answers |= thread->state == THREAD_RUNNING && ask_to_suspend(thread);
        expects_answers = expects_answers && world_pause(world->deadline_ns, round);
        seen = collect_answers(world, seen);
    }
}

void by_signal_resume_threads(void)
{
    struct answer *answer = atomic_exchange(&answers, NULL);
    while (answer && answer != &list_end) {
        struct answer *next = answer->next;
        /* Pairs with suspend, whose frame is gone from here on. */
        answer->is_released = true;
        os_wake_one(&answer->is_released);
        answer = next;
    }
}
