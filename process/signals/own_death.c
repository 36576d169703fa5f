#include "process/signals/own_death.h"

#include "base/lookup.h"
#include "base/os/os.h"
#include "base/os/reserved_signal.h"
#include "base/os/signals.h"
#include "base/os/tasks.h"
#include "base/os/wait.h"
#include "base/side_stack.h"
#include "process/identity.h"
#include "sampler/stack/unwinder.h"

#include <stdatomic.h>

static atomic_int dying_id; /* of a process, since the child of a vfork shares this */

void own_death_note_begun(void)
{
    dying_id = os_process_id();
}

struct takers {
    int number;
    bool has_handler, has_waiter;
};

/* A thread in sigwait shows the signal as unblocked too. */
static bool look_at_thread(int id, void *context)
{
    struct takers *takers = context;
    struct system_call call;
    if (task_blocks_signal(id, takers->number))
        return true;
    if (task_find_call(id, &call) && call.number == SYS_rt_sigtimedwait)
        takers->has_waiter = true;
    else
        takers->has_handler |= !task_status(id).has_ended;
    return !takers->has_waiter;
}

static void look_at_threads(void *takers)
{
    tasks_each(look_at_thread, takers);
}

static bool would_be_handled(int number)
{
    struct takers takers = {.number = number};
    side_stack_try(look_at_threads, &takers);
    return takers.has_handler && !takers.has_waiter;
}

static bool includes_us(pid_t target)
{
    return target == 0 || target == os_process_id() ||
           (target < -1 && -(long)target == os_process_group_id());
}

static bool is_pending(int number)
{
    uint64_t mask = os_signal_mask(SIG_BLOCK, os_signal_bit(number));
    uint64_t pending = task_pending_signals();
    os_signal_mask(SIG_SETMASK, mask);
    return pending & os_signal_bit(number);
}

/* A thread takes the signal a moment before it says so. It may be one in sigwait after all: /proc
 * does not show that of a process that is not dumpable. */
static void await_death(int number)
{
    enum { MOMENT_MS = 10, START_MS = 500, WRITING_MS = 10000 };
    int id = os_process_id();
    for (int ms = 0, untaken_ms = 0; dying_id != id && ms < START_MS && ms < untaken_ms + MOMENT_MS;
         ms++) {
        if (is_pending(number) && would_be_handled(number))
            untaken_ms = ms;
        os_sleep_ns(NS_PER_MS);
    }
    for (int ms = 0; dying_id == id && ms < WRITING_MS; ms++)
        os_sleep_ns(NS_PER_MS);
}

int own_death_send(int (*send)(pid_t, int), pid_t target, int number)
{
    bool is_fatal = !tasks_never_had_threads() && includes_us(target) && identity_is_ours() &&
                    would_be_handled(number);
    int result = send(target, number);
    if (is_fatal && result == 0)
        await_death(number);
    return result;
}

struct question {
    const ucontext_t *context;
    bool is_by_abort;
};

static void look_for_abort(void *argument)
{
    enum { MAX_FRAMES = 6 }; /* pthread_kill's and raise's come first */
    struct question *question = argument;
    struct unwinder_frame frame = {0};
    uintptr_t abort_start = (uintptr_t)lookup_in_libc("abort");
    /* A pending signal comes first: the handler may have raised it for the one that it replaced. */
    if (reserved_signal_others_due(question->context))
        return;
    arch_context_registers(question->context, frame.registers);
    for (int depth = 0; depth < MAX_FRAMES && !question->is_by_abort; depth++) {
        if (!lookup_is_in_libc(--frame.registers[ARCH_PC]) ||
            unwinder_step(&frame) != UNWINDER_STEPPED)
            return;
        question->is_by_abort = frame.function_start == abort_start;
    }
}

bool own_death_is_next(const ucontext_t *context)
{
    struct question question = {.context = context};
    side_stack_try(look_for_abort, &question);
    return question.is_by_abort;
}
