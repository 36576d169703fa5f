#include "heapdump/leak/caller.h"

#include "base/side_stack.h"
#include "sampler/stack/frame_states.h"

#include <dlfcn.h>
#include <string.h>

enum { MAX_FRAMES = 4096 };

static uintptr_t libc_exit;

struct search {
    bool wants_exit;
    bool has_passed_callee, is_found;
    size_t frames;
    uintptr_t last_sp, fiber_return;
    struct leak_caller caller;
};

void leak_caller_start(void)
{
    libc_exit = (uintptr_t)dlsym(RTLD_NEXT, "exit");
}

static bool is_in_library(uintptr_t pc)
{
    return pc >= (uintptr_t)__ehdr_start && pc < (uintptr_t)_end;
}

static bool visit_frame(const struct stack_frame_state *frame, void *context)
{
    struct search *search = context;
    if (search->is_found) {
        search->caller.has_switched_stacks =
            frame->sp < search->last_sp || frame->pc == search->fiber_return;
    } else if (search->has_passed_callee && !is_in_library(frame->pc)) {
        search->is_found = true;
        search->caller.sp = frame->sp;
        memcpy(search->caller.saved, frame->saved, sizeof frame->saved);
    } else if (!search->wants_exit || (libc_exit && frame->function_start == libc_exit)) {
        search->has_passed_callee = true;
    }
    search->last_sp = frame->sp;
    return !search->caller.has_switched_stacks && ++search->frames < MAX_FRAMES;
}

static struct leak_caller find_caller(bool wants_exit)
{
    struct search search = {.wants_exit = wants_exit, .fiber_return = arch_fiber_return_address()};
    stack_walk_states(visit_frame, &search);
    uintptr_t top = 0;
    if (!search.is_found)
        side_stack_find((uintptr_t)&search, &top, &search.caller.sp);
    return search.caller;
}

struct leak_caller leak_caller_of_exit(void)
{
    return find_caller(true);
}

struct leak_caller leak_caller_of_library(void)
{
    return find_caller(false);
}

struct leak_caller leak_caller_interrupted(const ucontext_t *context)
{
    return (struct leak_caller){.sp = arch_signalled_sp(context) - ARCH_RED_ZONE_BYTES,
                                .interrupted = context};
}
