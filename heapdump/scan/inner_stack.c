/* A switch of stacks need leave no mark, so it takes proof that there was none: the thread's frames
 * must unwind, each above the last, to the one that the thread began with. Code that was built
 * without tables can give no such proof, and there it takes a trace of a switch instead.
 *
 * Reading machine code for this pays. Of the tests' 22 programs with switches or without tables,
 * all get the right verdict. Without it, 2 report live blocks and 2 miss a leak if a stack without
 * tables is a root as a whole, and 16 go wrong if it is one only above the stack pointer. */
#include "heapdump/scan/inner_stack.h"

#include "base/arch/stack_switch.h"
#include "base/lookup.h"
#include "base/numbers.h"
#include "base/os/readable.h"
#include "heapdump/scan/switch_traces.h"
#include "profile/module.h"
#include "sampler/stack/unwinder.h"

#include <string.h>

enum { ENTRY_FRAME_BYTES = 64 }; /* what _start puts on the main thread's stack, at most */

static uintptr_t fiber_return;

/* Inline assembly leaves the tables as they were, and by luck they may then lead past the array. */
static bool follows_a_switch(uintptr_t pc, uintptr_t function_start, struct readable_range *code)
{
    uintptr_t start = size_max(function_start, pc - SWITCH_CODE_BYTES);
    return start < pc && (!readable_check(code, start, pc - start) ||
                          arch_code_may_switch_stacks((const uint8_t *)start, pc - start));
}

/* libc's tables leave out the end of clone, where a thread that starts another often stands. */
static enum unwinder_result step_out_of_leaf(uintptr_t registers[ARCH_REGISTER_COUNT])
{
    uintptr_t sp = registers[ARCH_SP];
    int link = ARCH_LINK_REGISTER;
    if (!readable_check(&(struct readable_range){0}, sp, sizeof sp))
        return UNWINDER_FAILED;
    registers[ARCH_PC] = link < 0 ? *(const uintptr_t *)sp : registers[link];
    registers[ARCH_SP] += ARCH_CALL_PUSHES_BYTES;
    return UNWINDER_STEPPED;
}

bool inner_stack_may_be_in_use(const struct memory_map *map, struct address_range stack,
                               const uintptr_t registers[ARCH_REGISTER_COUNT])
{
    struct unwinder_frame frame = {0};
    struct readable_range code = {0};
    memcpy(frame.registers, registers, sizeof frame.registers);
    fiber_return = fiber_return ?: arch_fiber_return_address();
    for (bool is_innermost = true;; is_innermost = false) {
        uintptr_t pc = frame.registers[ARCH_PC], sp = frame.registers[ARCH_SP];
        if (stack.end - sp <= ENTRY_FRAME_BYTES)
            return false;
        enum unwinder_result result = unwinder_step(&frame);
        if (result == UNWINDER_NO_TABLE && is_innermost && lookup_is_in_libc(pc))
            result = step_out_of_leaf(frame.registers);
        if (result == UNWINDER_NO_TABLE && module_find(pc) != MODULE_NONE)
            return pc + 1 == fiber_return || switch_traces_exist(map, stack, sp, pc);
        if (result == UNWINDER_AT_END)
            return pc + 1 == fiber_return || !lookup_is_in_libc(pc);
        /* Only a leaf can do without a frame. */
        if (result != UNWINDER_STEPPED || frame.registers[ARCH_SP] < sp + !is_innermost ||
            pc + 1 == fiber_return || follows_a_switch(pc, frame.function_start, &code))
            return true;
        frame.registers[ARCH_PC] = arch_plain_address(frame.registers[ARCH_PC]) - 1;
    }
}
