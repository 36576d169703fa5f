#include "process/signals/stacks.h"

#include "base/numbers.h"
#include "base/os/reserved_signal.h"
#include "base/os/threads.h"
#include "base/own_memory.h"
#include "process/identity.h"
#include "process/signals/shared_stacks.h"

/* Some of the program's handlers run here too (see actions.h), and expect a thread's stack.
 * Only the pages that are touched cost memory, but mlockall and ulimit -v count them all. */
#define STACK_BYTES (256 * KIB)
/* Below this there may be no room for one frame. */
#define TINY_STACK_BYTES (6 * KIB)

enum {
    /* Each takes two of the process's 65,530 mappings. */
    MAX_STACKS = 2048,
    SPARE_STACKS = 32,
};

static atomic_int stack_count;
static _Atomic(char *) spares[SPARE_STACKS];
static __thread char *own_stack;
/* The kernel may hold the only pointer to it; this one is for the leak scan to find. */
static __thread void *volatile program_stack;

static char *take_stack(void)
{
    for (size_t i = 0; i < SPARE_STACKS; i++) {
        char *spare = spares[i] ? atomic_exchange(&spares[i], NULL) : NULL;
        if (spare)
            return spare;
    }
    char *stack = ++stack_count <= MAX_STACKS ? own_memory_map_stack(STACK_BYTES) : NULL;
    if (!stack)
        stack_count--;
    return stack;
}

static void give_back(char *stack)
{
    for (size_t i = 0; i < SPARE_STACKS; i++) {
        char *empty = NULL;
        if (atomic_compare_exchange_strong(&spares[i], &empty, stack))
            return;
    }
    own_memory_unmap_stack(stack);
    stack_count--;
}

/* One call where a look first would take two. A stack that the program installed past the wrapper
 * is put back. False if the thread is running on its signal stack. */
static bool replace_own_or_no_stack(stack_t stack)
{
    stack_t old = {0};
    if (!os_signal_stack(&stack, &old))
        return false;
    if (old.ss_sp != own_stack && !(old.ss_flags & SS_DISABLE))
        os_signal_stack(&old, NULL);
    return true;
}

static void install_own_stack(void)
{
    replace_own_or_no_stack((stack_t){.ss_sp = own_stack, .ss_size = STACK_BYTES});
}

void signal_stack_attach(void)
{
    if (!own_stack)
        own_stack = take_stack();
    if (own_stack && !program_stack)
        install_own_stack();
}

void signal_stack_detach(void)
{
    if (!own_stack ||
        (!program_stack && !replace_own_or_no_stack((stack_t){.ss_flags = SS_DISABLE})))
        return;
    give_back(own_stack);
    own_stack = NULL;
}

bool signal_stack_is_hidden(const void *start)
{
    return own_stack && start == own_stack;
}

void signal_stack_after_fork_in_child(void)
{
    shared_stacks_note(NULL, program_stack);
}

int signal_stack_change(__typeof__(sigaltstack) *next, const stack_t *stack, stack_t *old)
{
    stack_t wanted = stack ? *stack : (stack_t){0};
    bool disables = wanted.ss_flags & SS_DISABLE;
    if (stack && !disables && wanted.ss_size < TINY_STACK_BYTES && identity_is_ours())
        reserved_signal_avoid_signal_stacks();
    if (stack)
        shared_stacks_note(program_stack, disables ? NULL : wanted.ss_sp);
    int result = next(stack, old);
    if (result != 0)
        return result;
    if (stack)
        program_stack = disables ? NULL : wanted.ss_sp;
    if (own_stack && old && old->ss_sp == own_stack)
        *old = (stack_t){.ss_flags = SS_DISABLE};
    if (own_stack && disables)
        install_own_stack();
    return 0;
}
