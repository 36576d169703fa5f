/* Above the stack pointer would lie the array's first frame: makecontext's, a signal's, or that of
 * a stub beside the switching code. Below it would lie the return address of the switch; where that
 * call was not direct, the caller's module has the switch's address. */
#include "heapdump/scan/switch_traces.h"

#include "base/arch/stack_switch.h"
#include "base/arch/unwind.h"
#include "base/lookup.h"
#include "base/numbers.h"
#include "base/os/os.h"
#include "base/os/readable.h"
#include "profile/module.h"

enum {
    STUB_DISTANCE_BYTES = 256,  /* between a stub and its switch, at most */
    SWITCH_PROLOGUE_BYTES = 128 /* in which a switching function saves the registers */
};

/* A module's imported addresses follow its dynamic section, and its variables follow those. */
#define IMPORTS_BYTES (64 * KIB)

/* The part of a signal's context that is read here. */
#define CONTEXT_BYTES (offsetof(ucontext_t, uc_mcontext) + ARCH_CONTEXT_BYTES)

struct search {
    const struct memory_map *map;
    uintptr_t sp, stack_end, fiber_return;
    struct readable_range code;
    bool is_found;
};

/* libc, the loader and hprof load the stack pointer too, and leave their traces on every stack. */
static const struct module *find_suspect(const struct search *search, uintptr_t address)
{
    const struct mapping *mapping = memory_map_from(search->map, address);
    if (mapping == memory_map_end(search->map) || address < mapping->start ||
        !mapping->is_executable)
        return NULL;
    const struct module *module = module_get(module_find(address));
    return module && !lookup_is_in_libc(address) && !module->is_loader && !module->is_hprof ? module
                                                                                            : NULL;
}

static bool switches_near(struct search *search, uintptr_t address, size_t bytes_before,
                          size_t bytes_after)
{
    const struct module *module = find_suspect(search, address);
    if (!module)
        return false;
    uintptr_t start = size_max(module->code_start, address - bytes_before);
    uintptr_t end = size_min(module->code_end, address + bytes_after);
    return start < end && readable_check(&search->code, start, end - start) &&
           arch_code_may_switch_stacks((const uint8_t *)start, end - start);
}

static bool may_start_switch(struct search *search, uintptr_t address)
{
    return switches_near(search, address, 0, SWITCH_PROLOGUE_BYTES);
}

static bool may_be_stub(struct search *search, uintptr_t address)
{
    return address == search->fiber_return ||
           switches_near(search, address, STUB_DISTANCE_BYTES, STUB_DISTANCE_BYTES);
}

static bool may_return_from_switch(struct search *search, uintptr_t address)
{
    if (!find_suspect(search, address) ||
        !readable_check(&search->code, address - ARCH_CODE_WINDOW_BYTES, ARCH_CODE_WINDOW_BYTES))
        return false;
    return switches_near(search, address, SWITCH_CODE_BYTES, SWITCH_CODE_BYTES) ||
           may_start_switch(search, arch_call_target(address));
}

/* Such a context lies in the signal stack that it describes, and was interrupted below that. */
static bool is_entry_to_signal_stack(const struct search *search, const ucontext_t *context)
{
    uintptr_t start = (uintptr_t)context->uc_stack.ss_sp;
    uintptr_t end = start + context->uc_stack.ss_size;
    uintptr_t interrupted_sp = arch_context_register(context, ARCH_SP);
    return !context->uc_link && start <= search->sp && (uintptr_t)context < end &&
           end <= search->stack_end && interrupted_sp && interrupted_sp < start;
}

static void search_stack(uintptr_t start, uintptr_t end, void *context)
{
    struct search *search = context;
    struct readable_range stack = {0};
    for (uintptr_t at = align_up(start, sizeof at); !search->is_found && at + sizeof at <= end;
         at += sizeof at) {
        /* A guard region does not show in the map. */
        if (!readable_check(&stack, at, sizeof at)) {
            at = align_up(at + 1, os_page_bytes()) - sizeof at;
            continue;
        }
        uintptr_t word = arch_plain_address(*(const uintptr_t *)at);
        if (at < search->sp)
            search->is_found = may_return_from_switch(search, word);
        else
            search->is_found =
                may_be_stub(search, word) ||
                (at + CONTEXT_BYTES <= end && readable_check(&stack, at, CONTEXT_BYTES) &&
                 is_entry_to_signal_stack(search, (const ucontext_t *)at));
    }
}

static void search_addresses(struct search *search, uintptr_t start, uintptr_t end)
{
    struct readable_range data = {0};
    for (uintptr_t at = start;
         !search->is_found && at < end && readable_check(&data, at, sizeof at); at += sizeof at)
        search->is_found = may_start_switch(search, *(const uintptr_t *)at);
}

static void search_imports(struct search *search, const struct module *module)
{
    uintptr_t start = module->dynamic, end = start + IMPORTS_BYTES;
    const struct mapping *first = memory_map_from(search->map, start);
    for (const struct mapping *mapping = first;
         mapping < memory_map_end(search->map) && mapping->inode == first->inode; mapping++)
        search_addresses(search, size_max(start, mapping->start), size_min(end, mapping->end));
}

bool switch_traces_exist(const struct memory_map *map, struct address_range stack, uintptr_t sp,
                         uintptr_t pc)
{
    struct search search = {
        .map = map, .sp = sp, .stack_end = stack.end, .fiber_return = arch_fiber_return_address()};
    const struct module *module = module_get(module_find(pc));
    /* Where calls push nothing, a switch may keep its return address off the stack. */
    search.is_found = may_be_stub(&search, pc) ||
                      (ARCH_CALL_PUSHES_BYTES == 0 &&
                       switches_near(&search, pc, pc - module->code_start, module->code_end - pc));
    memory_map_each_used(map, stack.start, stack.end, search_stack, &search);
    search_imports(&search, module);
    return search.is_found;
}
