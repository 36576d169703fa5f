#include "sampler/stack/frame_states.h"

#include "sampler/stack/table.h"
#include "sampler/stack/unwinder.h"

static struct stack_frame_state state_of(const struct unwinder_frame *frame)
{
    static const int callee_saved[ARCH_CALLEE_SAVED_COUNT] = {ARCH_CALLEE_SAVED_REGISTERS};
    struct stack_frame_state state = {
        .pc = arch_plain_address(frame->registers[ARCH_PC]),
        .sp = frame->registers[ARCH_SP],
    };
    for (size_t i = 0; i < ARCH_CALLEE_SAVED_COUNT; i++)
        state.saved[i] = frame->registers[callee_saved[i]];
    return state;
}

bool stack_walk_states(bool (*visit)(const struct stack_frame_state *state, void *context),
                       void *context)
{
    ucontext_t here = {0};
    struct unwinder_frame frame = {0};
    getcontext(&here);
    arch_context_registers(&here, frame.registers);
    for (size_t depth = 0; depth < STACK_MAX_DEPTH; depth++) {
        struct stack_frame_state state = state_of(&frame);
        frame.registers[ARCH_PC] = state.pc - 1;
        frame.function_start = 0;
        enum unwinder_result result = unwinder_step(&frame);
        state.function_start = frame.function_start;
        if (!visit(&state, context))
            return true;
        if (result != UNWINDER_STEPPED)
            break;
    }
    return false;
}
