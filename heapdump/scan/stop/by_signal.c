#include "heapdump/scan/stop/by_signal.h"

#include "base/os/os.h"
#include "base/os/reserved_signal.h"
#include "base/os/signals.h"
#include "base/os/tasks.h"

#include <linux/futex.h>

/* A thread that sleeps through this many polls, some 10 ms, has the signal blocked. One that is
 * awake may only be waiting for a CPU, so it gets longer if it is seen to block it, and until the
 * deadline if not. */
enum { MAX_ROUNDS_ASLEEP = 9, MAX_ROUNDS_BLOCKING = 100 };

/* Lives on the parked thread's stack. */
struct parked_thread {
    struct parked_thread *next;
    int id;
    const ucontext_t *context;
    uintptr_t thread_pointer;
    struct blocked_call call;
    atomic_int is_released;
};

/* The list ends in `list_end`, and is NULL while no stop is under way. */
static struct parked_thread list_end;
static struct parked_thread *_Atomic parked;

static bool join_list(struct parked_thread *self)
{
    self->next = parked;
    while (self->next) {
        /* Publishes *self to collect_answers and by_signal_resume_threads. */
        if (atomic_compare_exchange_weak(&parked, &self->next, self))
            return true;
    }
    return false;
}

static bool program_handler_is_due(const ucontext_t *context)
{
    uint64_t pending = 0;
    OS_CALL(SYS_rt_sigpending, &pending, sizeof pending);
    pending &= ~os_signal_bits(&context->uc_sigmask) & ~os_signal_bit(RESERVED_SIGNAL);
    for (; pending; pending &= pending - 1) {
        struct kernel_sigaction action = {0};
        os_signal_action(__builtin_ctzll(pending) + 1, NULL, &action);
        if (os_signal_is_handler(action.handler))
            return true;
    }
    return false;
}

static bool park(const siginfo_t *info, ucontext_t *context)
{
    if (info->si_code != SI_QUEUE || info->si_value.sival_ptr != &list_end)
        return false;
    struct parked_thread self = {
        .id = os_thread_id(),
        .context = context,
        .thread_pointer = (uintptr_t)__builtin_thread_pointer(),
    };
    if (join_list(&self)) {
        /* Pairs with by_signal_resume_threads. */
        while (!self.is_released)
            OS_CALL(SYS_futex, &self.is_released, FUTEX_WAIT_PRIVATE, 0, NULL);
    }
    /* The program's own signal would have ended the call too, and it may be waiting for that. */
    if (!program_handler_is_due(context))
        arch_signalled_restart(context, &self.call);
    return true;
}

static void send_signal(struct held_thread *thread)
{
    siginfo_t info = {.si_signo = RESERVED_SIGNAL, .si_code = SI_QUEUE};
    info.si_pid = os_process_id();
    info.si_value.sival_ptr = &list_end;
    thread->call = task_blocked_call(thread->id);
    thread->is_signalled =
        OS_CALL(SYS_rt_tgsigqueueinfo, info.si_pid, thread->id, RESERVED_SIGNAL, &info) == 0;
}

/* Returns whether the thread may yet answer. */
static bool ask_to_park(struct held_thread *thread)
{
    if (!thread->is_signalled && !task_blocks_signal(thread->id, RESERVED_SIGNAL)) {
        send_signal(thread);
        if (thread->is_signalled)
            return true;
    }
    struct task_status status = task_status(thread->id);
    if (status.has_ended) {
        thread->hold = THREAD_ENDED;
        return false;
    }
    if (thread->is_signalled && !status.is_asleep)
        return true;
    return ++thread->unanswered_rounds <
           (status.is_asleep ? MAX_ROUNDS_ASLEEP : MAX_ROUNDS_BLOCKING);
}

/* Takes the answers that came after `seen`, and returns the newest. */
static const struct parked_thread *collect_answers(struct world *world,
                                                   const struct parked_thread *seen)
{
    const struct parked_thread *newest = parked;
    for (const struct parked_thread *answer = newest; answer != seen; answer = answer->next) {
        struct held_thread *thread = world_find(world, answer->id);
        if (!thread || thread->hold != THREAD_RUNNING)
            continue;
        thread->hold = THREAD_PARKED;
        arch_context_registers(answer->context, thread->registers);
        thread->thread_pointer = answer->thread_pointer;
        world_add_registers(world, arch_signalled_integers(answer->context));
        world_add_registers(world, arch_signalled_vectors(answer->context));
    }
    return newest;
}

void by_signal_stop_threads(struct world *world)
{
    if (!parked && !reserved_signal_listen(park))
        return;
    if (!parked)
        parked = &list_end;
    const struct parked_thread *seen = &list_end;
    bool expects_answers = true;
    for (unsigned round = 0; expects_answers; round++) {
        expects_answers = false;
        for (struct held_thread *thread = world_begin(world); thread < world_end(world); thread++)
            expects_answers |= thread->hold == THREAD_RUNNING && ask_to_park(thread);
        expects_answers = expects_answers && world_pause(world->deadline_ns, round);
        seen = collect_answers(world, seen);
    }
}

void by_signal_resume_threads(const struct world *world)
{
    struct parked_thread *answer = atomic_exchange(&parked, NULL);
    while (answer && answer != &list_end) {
        struct parked_thread *next = answer->next;
        const struct held_thread *thread = world_find(world, answer->id);
        if (thread)
            answer->call = thread->call;
        /* Pairs with park, whose frame is gone from here on. */
        answer->is_released = true;
        OS_CALL(SYS_futex, &answer->is_released, FUTEX_WAKE_PRIVATE, 1);
        answer = next;
    }
}
