#include "base/side_stack.h"

#include "base/arch/stack_switch.h"
#include "base/message.h"
#include "base/os/signals.h"
#include "base/own_memory.h"
#include "base/own_table.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>

/* The first few stay mapped. The others serve a burst of threads and are given back at once. */
enum { KEPT_STACKS = 16, MAX_STACKS = 4096 };

/* A slot that another thread held at a fork stays taken in the child, which costs nothing else. */
struct slot {
    atomic_bool taken;
    atomic_uintptr_t top;
};

static struct own_table slots;
static atomic_size_t slots_used;
static __thread uintptr_t current_top;
static __thread unsigned nesting;

/* NULL when out of memory. */
static struct slot *take_slot(size_t *index)
{
    for (*index = 0; *index < MAX_STACKS; ++*index) {
        struct slot *slot = own_table_reach(&slots, (uint32_t)*index, sizeof *slot);
        /* Pairs with give_back. */
        if (!slot || (!atomic_load_explicit(&slot->taken, memory_order_relaxed) &&
                      !atomic_exchange_explicit(&slot->taken, true, memory_order_acquire)))
            return slot;
    }
    return NULL;
}

static void give_back(struct slot *slot, size_t index)
{
    if (index >= KEPT_STACKS && slot->top)
        own_memory_unmap_stack((char *)atomic_exchange(&slot->top, 0) - SIDE_STACK_WHOLE_BYTES);
    /* Pairs with take_slot. */
    atomic_store_explicit(&slot->taken, false, memory_order_release);
}

static void give_stack(struct slot *slot, size_t index)
{
    size_t used = slots_used;
    while (used <= index && !atomic_compare_exchange_weak(&slots_used, &used, index + 1)) {
    }
    char *stack = own_memory_map_stack(SIDE_STACK_WHOLE_BYTES);
    slot->top = stack ? (uintptr_t)stack + SIDE_STACK_WHOLE_BYTES : 0;
}

/* Not message_print, which needs more of the caller's stack. */
static void complain_once(void)
{
    static const char text[] = "hprof: out of memory; a profile may be missing or incomplete\n";
    static atomic_bool complained;
    if (!atomic_exchange(&complained, true))
        message_write(text, sizeof text - 1);
}

static bool run_in_slot(void (*function)(void *context), void *context)
{
    size_t index = 0;
    struct slot *slot = take_slot(&index);
    if (!slot)
        return false;
    if (!slot->top)
        give_stack(slot, index);
    uintptr_t top = slot->top, outer_top = current_top;
    current_top = top;
    if (top)
        arch_call_on_stack(context, function, top);
    current_top = outer_top;
    give_back(slot, index);
    return top != 0;
}

/* The address decides, since a helper process may share this thread's variables. */
static size_t used_bytes(void)
{
    return current_top - (uintptr_t)__builtin_frame_address(0);
}

bool side_stack_is_current(void)
{
    return used_bytes() < SIDE_STACK_WHOLE_BYTES;
}

static bool run_nested(void (*function)(void *context), void *context)
{
    if (used_bytes() > SIDE_STACK_WHOLE_BYTES - SIDE_STACK_BYTES)
        return run_in_slot(function, context);
    nesting++;
    function(context);
    nesting--;
    return true;
}

static bool run_with_signals_blocked(void (*function)(void *context), void *context)
{
    uint64_t mask = os_signal_mask(SIG_SETMASK, OS_ALL_SIGNALS);
    bool ran = run_in_slot(function, context);
    os_signal_mask(SIG_SETMASK, mask);
    return ran;
}

bool side_stack_try(void (*function)(void *context), void *context)
{
    int saved_errno = errno;
    bool ran = side_stack_is_current() ? run_nested(function, context)
                                       : run_with_signals_blocked(function, context);
    errno = saved_errno;
    return ran;
}

static bool complain_unless(bool ran)
{
    if (!ran)
        complain_once();
    return ran;
}

bool side_stack_run(void (*function)(void *context), void *context)
{
    return complain_unless(side_stack_try(function, context));
}

bool side_stack_run_blocked(void (*function)(void *context), void *context)
{
    return complain_unless(run_in_slot(function, context));
}

uintptr_t side_stack_reserve(void)
{
    size_t index = 0;
    struct slot *slot = take_slot(&index);
    if (slot && !slot->top)
        give_stack(slot, index);
    uintptr_t top = slot ? slot->top : 0;
    if (slot && !top)
        give_back(slot, index);
    return top;
}

void side_stack_visit(uintptr_t top, void (*switch_there)(void))
{
    uintptr_t outer_top = current_top;
    ((uintptr_t *)top)[-1] = (uintptr_t)__builtin_frame_address(0);
    current_top = top;
    switch_there();
    current_top = outer_top;
}

unsigned side_stack_nesting(void)
{
    return nesting;
}

bool side_stack_find(uintptr_t sp, uintptr_t *top, uintptr_t *caller_sp)
{
    for (uint32_t index = 0; index < slots_used; index++) {
        struct slot *slot = own_table_at(&slots, index, sizeof *slot);
        uintptr_t end = slot->top;
        if (sp < end && end - sp <= SIDE_STACK_WHOLE_BYTES) {
            *top = end;
            *caller_sp = ((const uintptr_t *)end)[-1];
            return true;
        }
    }
    return false;
}
