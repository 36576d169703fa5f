#include "process/signals/actions.h"

#include "base/arch/signal_frame.h"
#include "base/os/reserved_signal.h"
#include "base/os/signals.h"
#include "base/os/thread_pointer.h"
#include "base/os/threads.h"
#include "process/identity.h"
#include "process/signals/delivery.h"
#include "process/signals/own_death.h"
#include "process/signals/runtimes.h"
#include "process/signals/stacks.h"

#include <stdatomic.h>
#include <string.h>

/* A signal that came on top of the mover would stay on the hidden stack. */
#define MOVER_MASK OS_ALL_BUT_SIGSYS
/* Stands for SA_ONSTACK where that was taken off. It is SA_EXPOSE_TAGBITS, which the kernel keeps
 * and which matters only to faults. */
#define HELD_BACK_FLAG 0x800UL
#define RESERVED_BIT os_signal_bit(RESERVED_SIGNAL)

/* The kernel's table says which action is in force, so a vfork child, which has a table of its own,
 * needs no state of its own. */
static struct entry {
    _Atomic(hidden_handler *) hidden;
    /* The program's, each while ours is in its place. */
    struct kernel_sigaction by_default, moved;
    _Atomic(hidden_handler *) one_shot, for_abort;
    void *_Atomic flagged; /* the latest handler to get SA_ONSTACK after it was set */
    atomic_bool is_fatal, is_masked, was_held_back, lacks_info;
} table[NSIG];

static struct lock lock;
static atomic_bool expects_samples, sees_all_stacks, has_signal_stack, has_small_stack;
static _Atomic uint64_t ever_on_stack;

static ARCH_ALIGNS_STACK void run_hidden(int number, siginfo_t *info, void *context)
{
    hidden_handler *handler = table[number].hidden;
    if (handler && (table[number].is_fatal || thread_pointer_is_libcs()))
        handler(number, info, context);
}

/* Under SA_RESETHAND the kernel brings the default back, past the wrappers. */
static ARCH_ALIGNS_STACK void run_one_shot(int number, siginfo_t *info, void *context)
{
    hidden_handler *handler = table[number].one_shot;
    actions_after_setting(number);
    handler(number, info, context);
}

static ARCH_ALIGNS_STACK void run_for_abort(int number, siginfo_t *info, void *context)
{
    hidden_handler *handler = table[number].for_abort;
    handler(number, info, context);
    if (thread_pointer_is_libcs() && own_death_is_next(context)) {
        os_signal_mask(SIG_SETMASK, OS_ALL_BUT_SIGSYS);
        run_hidden(number, info, context);
    }
}

static ARCH_ALIGNS_STACK void run_moved(int number, siginfo_t *info, void *context)
{
    const struct kernel_sigaction action = table[number].moved;
    uint64_t added = action.mask | (table[number].is_masked ? RESERVED_BIT : 0) |
                     (action.flags & SA_NODEFER ? 0 : os_signal_bit(number));
    os_signal_mask(SIG_SETMASK, delivery_mask(number, context) | added);
    ((hidden_handler *)action.handler)(number, info, context);
}

static ARCH_ALIGNS_STACK struct arch_signal_next choose(int number, siginfo_t *info, void *context,
                                                        uintptr_t frame)
{
    (void)info;
    if (!arch_signal_frame_has(frame, context))
        return (struct arch_signal_next){table[number].moved.handler, 0};
    return (struct arch_signal_next){
        run_moved, delivery_may_move(context) ? arch_signal_frame_copy(frame) : 0};
}

ARCH_SIGNAL_ENTRY(actions_mover, choose);

static bool is_held_back(const struct entry *entry, const struct kernel_sigaction *found)
{
    return entry->was_held_back && found->flags & HELD_BACK_FLAG;
}

void actions_hide(int number, struct kernel_sigaction *old)
{
    const struct entry *entry = &table[number];
    bool was_reset = old->handler == (void *)SIG_DFL && old->flags & SA_RESETHAND;
    if (entry->lacks_info && (was_reset || old->handler == (void *)run_for_abort))
        old->flags &= ~(unsigned long)SA_SIGINFO;
    if (old->handler == (void *)run_for_abort)
        old->handler = entry->for_abort;
    if (is_held_back(entry, old))
        old->flags ^= HELD_BACK_FLAG | SA_ONSTACK;
    if (entry->is_masked)
        old->mask &= ~RESERVED_BIT;
    if (old->handler == (void *)run_hidden)
        *old = entry->by_default;
    else if (old->handler == (void *)actions_mover)
        *old = entry->moved;
    else if (old->handler == (void *)run_one_shot)
        old->handler = entry->one_shot;
}

/* Libraries that set a signal stack past libc do so for these. */
static bool is_fault(int number)
{
    return number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE ||
           number == SIGTRAP || number == SIGSYS;
}

static void adapt_to_stacks(int number, struct kernel_sigaction *action)
{
    struct entry *entry = &table[number];
    if (!has_signal_stack && !is_fault(number) && !(action->flags & HELD_BACK_FLAG) &&
        sees_all_stacks) {
        entry->was_held_back = true;
        action->flags ^= HELD_BACK_FLAG | SA_ONSTACK;
        return;
    }
    /* A handler with SA_NODEFER may leave by longjmp and never restore the mask. */
    entry->is_masked =
        has_small_stack && !(action->flags & SA_NODEFER) && !(action->mask & RESERVED_BIT);
    if (action->handler == entry->flagged && !(action->flags & SA_RESETHAND)) {
        entry->moved = *action;
        *action = (struct kernel_sigaction){actions_mover, action->flags | SA_SIGINFO,
                                            action->restorer, MOVER_MASK};
    } else if (entry->is_masked) {
        action->mask |= RESERVED_BIT;
    }
}

/* Turns the program's action into the kernel's. */
static void adapt(int number, struct kernel_sigaction *action)
{
    struct entry *entry = &table[number];
    entry->is_masked = false;
    if (action->handler == (void *)SIG_DFL && entry->hidden) {
        entry->by_default = *action;
        *action = os_signal_handled_by(run_hidden, !runtime_is_dotnet());
    } else if (os_signal_is_handler(action->handler)) {
        if (action->flags & SA_ONSTACK && expects_samples)
            adapt_to_stacks(number, action);
        if (action->flags & SA_RESETHAND && entry->hidden) {
            entry->one_shot = action->handler;
            action->handler = run_one_shot;
        }
        if (number == SIGABRT && entry->hidden && action->handler != (void *)actions_mover) {
            entry->for_abort = action->handler;
            entry->lacks_info = !(action->flags & SA_SIGINFO);
            action->handler = run_for_abort;
            action->flags |= SA_SIGINFO;
        }
    }
}

/* For the kernel's action, which keeps its flags when SA_RESETHAND takes the handler away. Nearly
 * all handlers of crashes are on the signal stack, and hardly any returns to a sleep. They count
 * only if they hold samples back, so that one is likely to be due when they return. */
static bool is_on_stack(int number, const struct kernel_sigaction *action)
{
    bool is_for_crash = is_fault(number) || number == SIGABRT;
    return action->flags & SA_ONSTACK && (!is_for_crash || action->mask & RESERVED_BIT) &&
           action->handler != (void *)run_hidden &&
           (os_signal_is_handler(action->handler) || action->flags & SA_RESETHAND);
}

/* Returns whether a hidden handler is in force. */
static bool renew_locked(int number)
{
    struct kernel_sigaction found = {0};
    if (!os_signal_action(number, NULL, &found))
        return false;
    struct kernel_sigaction wanted = found;
    actions_hide(number, &wanted);
    adapt(number, &wanted);
    if (is_on_stack(number, &wanted))
        ever_on_stack |= os_signal_bit(number);
    bool is_in_force =
        !memcmp(&found, &wanted, sizeof found) || os_signal_replace(number, &found, &wanted);
    return is_in_force && wanted.handler == (void *)run_hidden;
}

static bool is_the_programs(int number)
{
    enum { FIRST_OF_GLIBC = 32 };
    return os_signal_is_valid(number) && (number < FIRST_OF_GLIBC || number >= SIGRTMIN);
}

static void renew_all(void)
{
    uint64_t mask = os_signal_safe_lock(&lock);
    for (int number = 1; number < NSIG; number++) {
        if (is_the_programs(number))
            renew_locked(number);
    }
    os_signal_safe_unlock(&lock, mask);
}

static bool add_hidden(const int *numbers, size_t count, hidden_handler *handler, bool is_fatal)
{
    thread_pointer_prepare();
    bool are_in_force = true;
    uint64_t mask = os_signal_safe_lock(&lock);
    for (const int *number = numbers; number < numbers + count; number++) {
        if (!is_the_programs(*number)) {
            are_in_force = false;
            continue;
        }
        table[*number].is_fatal = is_fatal;
        table[*number].hidden = handler;
        are_in_force &= renew_locked(*number);
    }
    os_signal_safe_unlock(&lock, mask);
    return are_in_force;
}

bool actions_add_hidden(int number, hidden_handler *handler)
{
    return add_hidden(&number, 1, handler, false);
}

void actions_add_fatal(const int *numbers, size_t count, hidden_handler *handler)
{
    add_hidden(numbers, count, handler, true);
}

void actions_remove_hidden(int number)
{
    if (actions_has_hidden(number))
        actions_add_hidden(number, NULL);
}

bool actions_has_hidden(int number)
{
    return os_signal_is_valid(number) && table[number].hidden;
}

bool actions_fatal_is_in_force(int number)
{
    struct kernel_sigaction found = {0};
    return actions_has_hidden(number) && table[number].is_fatal &&
           os_signal_action(number, NULL, &found) && found.handler == (void *)run_hidden;
}

/* A handler that has just run may be gone again, and one may have been set past the wrappers. */
uint64_t actions_handled_on_signal_stack(void)
{
    uint64_t signals = ever_on_stack | (reserved_signal_serves_glibc() ? RESERVED_BIT : 0);
    for (int number = 1; number < NSIG; number++) {
        struct kernel_sigaction action = {0};
        if (is_the_programs(number) &&
            (!os_signal_action(number, NULL, &action) || is_on_stack(number, &action)))
            signals |= os_signal_bit(number);
    }
    return signals;
}

static bool has_unseen_signal_stack(void)
{
    stack_t stack = {0};
    os_signal_stack(NULL, &stack);
    return (stack.ss_size && !signal_stack_is_hidden(stack.ss_sp)) || runtime_go_is_running();
}

void actions_rely_on_wrappers(void)
{
    sees_all_stacks = true;
}

/* For a child that shares the table, or has a copy that no fork handler has prepared. */
static void give_flags_back(void)
{
    for (int number = 1; number < NSIG; number++) {
        struct kernel_sigaction action = {0};
        if (table[number].was_held_back && os_signal_action(number, NULL, &action) &&
            is_held_back(&table[number], &action)) {
            action.flags ^= HELD_BACK_FLAG | SA_ONSTACK;
            os_signal_action(number, &action, NULL);
        }
    }
}

static void note_signal_stack(bool is_small)
{
    /* Set last, since no other thread may go on before the actions suit its stack. */
    static atomic_bool is_noted[2];
    if (is_noted[is_small])
        return;
    if (!identity_is_ours()) {
        give_flags_back();
        return;
    }
    has_signal_stack = true;
    if (is_small)
        has_small_stack = true;
    if (expects_samples)
        renew_all();
    is_noted[is_small] = true;
}

/* The kernel tells every handler of the thread's signal stack, even one set past the wrappers. */
static bool look_at_signal_stack(const siginfo_t *info, ucontext_t *context)
{
    (void)info;
    const stack_t *stack = &context->uc_stack;
    if (!has_signal_stack && stack->ss_size && !signal_stack_is_hidden(stack->ss_sp))
        note_signal_stack(stack->ss_size < OS_ROOMY_SIGNAL_STACK_BYTES);
    return false;
}

void actions_expect_samples(void)
{
    if (expects_samples || !identity_is_ours())
        return;
    if (has_unseen_signal_stack())
        has_signal_stack = true;
    if (atomic_exchange(&expects_samples, true))
        return;
    reserved_signal_listen(look_at_signal_stack);
    renew_all();
}

void actions_before_signal_stack(const stack_t *stack, const void *caller)
{
    if (!stack || stack->ss_flags & SS_DISABLE)
        return;
    /* Under .NET no request may interrupt a handler either, so this waits for no profiler. */
    if (runtime_note_dotnet_at(caller) && identity_is_ours()) {
        has_signal_stack = has_small_stack = expects_samples = true;
        renew_all();
    }
    note_signal_stack(stack->ss_size < OS_ROOMY_SIGNAL_STACK_BYTES);
}

void actions_before_setting(int number, const struct sigaction *action)
{
    struct kernel_sigaction found = {0};
    if (!(action->sa_flags & SA_ONSTACK) || !os_signal_is_handler(action->sa_handler) ||
        !os_signal_is_valid(number) || !os_signal_action(number, NULL, &found))
        return;
    if (found.handler == (void *)action->sa_handler && !(found.flags & SA_ONSTACK) &&
        !is_held_back(&table[number], &found))
        table[number].flagged = found.handler;
    if (!has_signal_stack && (runtime_action_looks_like_go((unsigned)action->sa_flags,
                                                           os_signal_bits(&action->sa_mask)) ||
                              (expects_samples && has_unseen_signal_stack())))
        note_signal_stack(false);
}

void actions_after_setting(int number)
{
    if (!is_the_programs(number) || !(expects_samples || table[number].hidden) ||
        !identity_is_ours())
        return;
    uint64_t mask = os_signal_safe_lock(&lock);
    table[number].is_masked = false;
    renew_locked(number);
    os_signal_safe_unlock(&lock, mask);
}

void actions_before_unblocking(const sigset_t *unblocked)
{
    bool may_be_masked = false;
    for (uint64_t bits = has_small_stack ? os_signal_bits(unblocked) : 0; bits && !may_be_masked;
         bits &= bits - 1)
        may_be_masked = table[__builtin_ctzll(bits) + 1].is_masked;
    if (!may_be_masked)
        return;
    stack_t stack = {0};
    os_signal_stack(NULL, &stack);
    /* .NET unblocks another signal in mid-handler, and a Go library gives that SA_ONSTACK. */
    bool handles_fault = runtime_is_dotnet() && os_signal_mask(SIG_BLOCK, 0) &
                                                    ~os_signal_bits(unblocked) &
                                                    os_signal_bit(SIGSEGV);
    if (!(stack.ss_flags & SS_ONSTACK) && !handles_fault)
        os_signal_mask(SIG_UNBLOCK, RESERVED_BIT);
}

void actions_after_fork_in_child(void)
{
    lock = (struct lock){0};
}
