#include "process/signals/shared_stacks.h"

#include "base/hash.h"
#include "base/numbers.h"
#include "base/os/os.h"
#include "base/os/reserved_signal.h"
#include "base/os/tasks.h"
#include "base/side_stack.h"
#include "process/identity.h"

#include <stdatomic.h>

enum { HOLDERS = 64, THREAD_IDS = 1 << 22 };

/* The hash of a stack's address, with its thread's id in the low bits. Newer ones push older out.
 */
static _Atomic uint64_t holders[HOLDERS];

static _Atomic uint64_t *holder_of(const void *stack)
{
    return &holders[hash_mix((uintptr_t)stack) % HOLDERS];
}

static uint64_t held_by(const void *stack, int thread)
{
    return align_down(hash_mix((uintptr_t)stack), THREAD_IDS) + (unsigned)thread;
}

static atomic_bool has_shared_stack;

/* A thread still exists for a moment after it has been joined. Only /proc tells. */
static void judge_other_holder(void *context)
{
    int thread = *(int *)context;
    if (tasks_count() && task_status(thread).has_ended)
        return;
    has_shared_stack = true;
    reserved_signal_avoid_signal_stacks();
}

void shared_stacks_note(const void *old_stack, const void *new_stack)
{
    if ((!old_stack && !new_stack) || has_shared_stack || !identity_is_ours())
        return;
    int self = os_thread_id();
    if (old_stack)
        atomic_compare_exchange_strong(holder_of(old_stack), &(uint64_t){held_by(old_stack, self)},
                                       0);
    if (!new_stack)
        return;
    uint64_t earlier = atomic_exchange(holder_of(new_stack), held_by(new_stack, self));
    int other = (int)(earlier % THREAD_IDS);
    if (earlier == held_by(new_stack, other) && other != self && task_exists(other))
        side_stack_try(judge_other_holder, &other);
}
