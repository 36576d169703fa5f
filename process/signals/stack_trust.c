#include "process/signals/stack_trust.h"

#include "base/hash.h"
#include "base/numbers.h"
#include "base/os/os.h"
#include "base/os/reserved_signal.h"
#include "base/os/tasks.h"
#include "process/identity.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/auxv.h>

enum { HOLDERS = 64, THREAD_IDS = 1 << 22 };

/* From the wrapper's frame to a variable of one of its callers. */
#define MOST_FRAMES_BYTES MIB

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

static bool is_shared(const void *stack, int self)
{
    uint64_t earlier = atomic_exchange(holder_of(stack), held_by(stack, self));
    int other = (int)(earlier % THREAD_IDS);
    return earlier == held_by(stack, other) && other != self && task_exists(other);
}

/* Above a thread's frames lies its descriptor or, for the first thread, the kernel's random bytes.
 */
static bool is_local_variable(const void *stack, int self)
{
    uintptr_t frame = (uintptr_t)__builtin_frame_address(0);
    uintptr_t top = self == os_process_id() ? getauxval(AT_RANDOM) : (uintptr_t)pthread_self();
    return (uintptr_t)stack - frame < size_min(top - frame, MOST_FRAMES_BYTES);
}

void signal_stack_judge(const void *old_stack, const void *new_stack)
{
    if ((!old_stack && !new_stack) || !identity_is_ours())
        return;
    int self = os_thread_id();
    if (old_stack)
        atomic_compare_exchange_strong(holder_of(old_stack), &(uint64_t){held_by(old_stack, self)},
                                       0);
    if (new_stack && (is_shared(new_stack, self) || is_local_variable(new_stack, self)))
        reserved_signal_avoid_signal_stacks();
}
