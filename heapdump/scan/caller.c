#include "heapdump/scan/caller.h"

#include "base/lookup.h"
#include "base/side_stack.h"
#include "sampler/stack/frame_states.h"

static uintptr_t libc_exit;

struct search {
    bool wants_exit;
    bool has_passed_callee;
    struct scan_caller caller;
};

void scan_caller_start(void)
{
    libc_exit = (uintptr_t)lookup_next("exit");
}

static bool is_in_library(uintptr_t pc)
{
    return pc >= (uintptr_t)__ehdr_start && pc < (uintptr_t)_end;
}

static void take_registers(const struct stack_frame_state *frame, struct scan_caller *caller)
{
    static const int callee_saved[ARCH_CALLEE_SAVED_COUNT] = {ARCH_CALLEE_SAVED_REGISTERS};
    caller->registers[ARCH_SP] = frame->sp;
    caller->registers[ARCH_PC] = frame->pc - 1;
    for (size_t i = 0; i < ARCH_CALLEE_SAVED_COUNT; i++)
        caller->registers[callee_saved[i]] = frame->saved[i];
}

static bool visit_frame(const struct stack_frame_state *frame, void *context)
{
    struct search *search = context;
    if (search->has_passed_callee && !is_in_library(frame->pc)) {
        take_registers(frame, &search->caller);
        return false;
    }
    if (!search->wants_exit || (libc_exit && frame->function_start == libc_exit))
        search->has_passed_callee = true;
    return true;
}

static struct scan_caller find_caller(bool wants_exit)
{
    struct search search = {.wants_exit = wants_exit};
    uintptr_t top = 0;
    if (!stack_walk_states(visit_frame, &search))
        side_stack_find((uintptr_t)&search, &top, &search.caller.registers[ARCH_SP]);
    return search.caller;
}

struct scan_caller scan_caller_of_exit(void)
{
    return find_caller(true);
}

struct scan_caller scan_caller_of_library(void)
{
    return find_caller(false);
}

struct scan_caller scan_caller_interrupted(const ucontext_t *context)
{
    struct scan_caller caller = {.interrupted = context};
    arch_context_registers(context, caller.registers);
    return caller;
}
