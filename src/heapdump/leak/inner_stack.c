#include "heapdump/leak/inner_stack.h"

#include "base/arch/thread_state.h"
#include "base/arch/unwind.h"
#include "base/numbers.h"

/* The part of a signal's context that is read here. */
#define CONTEXT_BYTES (offsetof(ucontext_t, uc_mcontext) + ARCH_CONTEXT_BYTES)

struct search {
    struct address_range used;
    uintptr_t fiber_return;
    bool is_found;
};

/* Such a context lies in the signal stack that it describes, and was interrupted below that. */
static bool is_entry_to_signal_stack(const ucontext_t *context, struct address_range used)
{
    uintptr_t start = (uintptr_t)context->uc_stack.ss_sp;
    uintptr_t end = start + context->uc_stack.ss_size;
    return !context->uc_link && start <= used.start + ARCH_RED_ZONE_BYTES &&
           (uintptr_t)context < end && end <= used.end && arch_signalled_sp(context) < start &&
           arch_signalled_sp(context) > 0;
}

static void search_range(uintptr_t start, uintptr_t end, void *context)
{
    struct search *search = context;
    for (uintptr_t at = align_up(start, sizeof at); !search->is_found && at + sizeof at <= end;
         at += sizeof at) {
        search->is_found = arch_plain_address(*(const uintptr_t *)at) == search->fiber_return ||
                           (at + CONTEXT_BYTES <= end &&
                            is_entry_to_signal_stack((const ucontext_t *)at, search->used));
    }
}

bool inner_stack_may_be_in_use(const struct memory_map *map, struct address_range used)
{
    struct search search = {.used = used, .fiber_return = arch_fiber_return_address()};
    memory_map_each_used(map, used.start, used.end, search_range, &search);
    return search.is_found;
}
