#include "sampler/stack/unwinder.h"

#include "base/compiler.h"
#include "base/load_library.h"
#include "base/numbers.h"
#include "base/os/apart.h"
#include "base/os/os.h"
#include "base/os/readable.h"
#include "base/os/signals.h"
#include "base/side_stack.h"
#include "sampler/stack/eh_frame.h"

#include <libunwind.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/single_threaded.h>

#define QUOTED(name) #name
#define SYMBOL(name) QUOTED(name)

static struct {
    __typeof__(unw_create_addr_space) *create_addr_space;
    __typeof__(unw_get_accessors) *get_accessors;
    __typeof__(unw_init_remote) *init_remote;
    __typeof__(unw_step) *step;
    __typeof__(unw_get_reg) *get_reg;
    /* Exported for libunwind-ptrace and perf, but in no installed header. */
    int (*search_unwind_table)(unw_addr_space_t space, unw_word_t pc, unw_dyn_info_t *table,
                               unw_proc_info_t *info, int needs_unwind_info, void *step);
} libunwind;

static _Atomic(unw_addr_space_t) address_space;
static atomic_int gate_process;
static atomic_bool mask_calls_are_absorbed;

struct step {
    struct unwinder_frame *frame;
    const struct module *module;
    const struct eh_frame_entry *entry;
    struct readable_range readable;
    bool found_function;
};

static int find_function(unw_addr_space_t space, unw_word_t pc, unw_proc_info_t *info,
                         int needs_unwind_info, void *context)
{
    struct step *step = context;
    /* A table of one entry: libunwind's search would fetch each byte through access_memory. */
    unw_dyn_info_t table = {
        .start_ip = pc,
        .end_ip = pc + 1,
        .format = UNW_INFO_FORMAT_REMOTE_TABLE,
        .u.rti.segbase = (unw_word_t)step->module->eh_frame_header,
        .u.rti.table_data = (unw_word_t)step->entry,
        .u.rti.table_len = sizeof *step->entry / sizeof(unw_word_t),
    };
    /* On UNW_ENOINFO libunwind would guess, and not say so. */
    if (libunwind.search_unwind_table(space, pc, &table, info, needs_unwind_info, step) < 0)
        return -UNW_ESTOPUNWIND;
    step->found_function = true;
    step->frame->function_start = info->start_ip;
    return 0;
}

static void release_function(unw_addr_space_t space, unw_proc_info_t *info, void *context)
{
    (void)space, (void)info, (void)context;
}

static int find_dynamic_list(unw_addr_space_t space, unw_word_t *list, void *context)
{
    (void)space, (void)list, (void)context;
    return -UNW_ENOINFO;
}

static NOINLINE int read_outside_tables(struct step *step, unw_word_t address, unw_word_t *word)
{
    if (!readable_check(&step->readable, address, sizeof *word))
        return -UNW_EINVAL;
    memcpy(word, (const void *)address, sizeof *word);
    return 0;
}

/* libunwind calls this for every byte of a table. */
static int access_memory(unw_addr_space_t space, unw_word_t address, unw_word_t *word, int writes,
                         void *context)
{
    (void)space, (void)writes;
    struct step *step = context;
    if (address < step->module->eh_frame_start ||
        address > step->module->eh_frame_end - sizeof *word)
        return read_outside_tables(step, address, word);
    memcpy(word, (const void *)address, sizeof *word);
    return 0;
}

static int access_register(unw_addr_space_t space, unw_regnum_t number, unw_word_t *value,
                           int writes, void *context)
{
    (void)space, (void)writes;
    const struct step *step = context;
    if (number < 0 || number >= ARCH_REGISTER_COUNT)
        return -UNW_EBADREG;
    *value = step->frame->registers[number];
    return 0;
}

/* libunwind's set-up opens a pipe that it needs only for its own address space. With no
 * descriptors allowed, it goes without. */
static int set_up_without_pipe(void *space)
{
    struct rlimit limit = {0};
    OS_CALL(SYS_prlimit64, 0, RLIMIT_NOFILE, NULL, &limit);
    OS_CALL(SYS_prlimit64, 0, RLIMIT_NOFILE, (&(struct rlimit){0, limit.rlim_max}), NULL);
    libunwind.get_accessors(space);
    OS_CALL(SYS_prlimit64, 0, RLIMIT_NOFILE, &limit, NULL);
    return 0;
}

/* Other threads must not meet the lowered limit. If the kernel refuses a process apart, the pipe
 * gets opened after all; it closes on exec, and nothing ever touches it. */
static void set_up(void *space)
{
    if (__libc_single_threaded)
        set_up_without_pipe(space);
    else if (!apart_run(set_up_without_pipe, space))
        libunwind.get_accessors(space);
}

static bool is_loaded(void)
{
    return address_space != NULL;
}

const char *unwinder_load(void)
{
    static const struct library_function functions[] = {
        {SYMBOL(unw_create_addr_space), &libunwind.create_addr_space},
        {SYMBOL(unw_get_accessors), &libunwind.get_accessors},
        {SYMBOL(unw_init_remote), &libunwind.init_remote},
        {SYMBOL(unw_step), &libunwind.step},
        {SYMBOL(unw_get_reg), &libunwind.get_reg},
        {SYMBOL(UNW_OBJ(dwarf_search_unwind_table)), &libunwind.search_unwind_table},
    };
    static unw_accessors_t accessors = {
        .find_proc_info = find_function,
        .put_unwind_info = release_function,
        .get_dyn_info_list_addr = find_dynamic_list,
        .access_mem = access_memory,
        .access_reg = access_register,
    };
    if (is_loaded())
        return NULL;
    const char *error = load_library(ARCH_LIBUNWIND_SONAME, functions, COUNT_OF(functions));
    if (error)
        return error;
    unw_addr_space_t space = libunwind.create_addr_space(&accessors, 0), none = NULL;
    if (!space || !side_stack_try(set_up, space))
        return "out of memory";
    gate_process = os_process_id();
    if (!atomic_compare_exchange_strong(&address_space, &none, space))
        free(space);
    return NULL;
}

const void *unwinder_heap_block(void)
{
    return address_space;
}

bool unwinder_absorbs_mask_call(void)
{
    if (!is_loaded() || !side_stack_is_current())
        return false;
    if (!mask_calls_are_absorbed)
        mask_calls_are_absorbed = true;
    return true;
}

/* libunwind takes a mutex of its own, so one thread at a time goes in, through a gate that can be
 * given up on: the holder may be stopped, or forking and waiting for a lock that we interrupted.
 * A child that skipped the fork handlers is not gate_process, and gives up at once. */
static atomic_bool gate_is_held;
static _Thread_local bool holds_gate_for_fork;

static bool enter_gate(void)
{
    enum { SPINS = 200, NAPS = 2000, NAP_NS = 100 * NS_PER_US };
    for (int turn = 0; turn < SPINS + NAPS; turn++) {
        /* Pairs with leave_gate. */
        if (!atomic_exchange_explicit(&gate_is_held, true, memory_order_acquire))
            return true;
        if (turn < SPINS)
            arch_pause();
        else if (gate_process == os_process_id())
            OS_CALL(SYS_nanosleep, &(struct timespec){.tv_nsec = NAP_NS}, NULL);
        else
            break;
    }
    return false;
}

static void leave_gate(void)
{
    /* Pairs with enter_gate. */
    atomic_store_explicit(&gate_is_held, false, memory_order_release);
}

/* These two run with signals blocked, so that no handler finds the gate and the flag at odds. */
static void close_gate_for_fork(void *unused)
{
    (void)unused;
    holds_gate_for_fork = holds_gate_for_fork || enter_gate();
}

static void open_gate_after_fork(void *unused)
{
    (void)unused;
    holds_gate_for_fork = false;
    gate_process = os_process_id();
    leave_gate();
}

void unwinder_before_fork(void)
{
    if (is_loaded())
        side_stack_try(close_gate_for_fork, NULL);
}

void unwinder_after_fork(void)
{
    if (holds_gate_for_fork && !side_stack_try(open_gate_after_fork, NULL))
        open_gate_after_fork(NULL);
}

static enum unwinder_result take_step(struct step *step)
{
    unw_cursor_t cursor = {0};
    if (libunwind.init_remote(&cursor, address_space, step) < 0)
        return UNWINDER_FAILED;
    int result = libunwind.step(&cursor);
    /* No guard stands in front of libc when this library came by dlopen. */
    if (!mask_calls_are_absorbed && side_stack_is_current())
        os_signal_mask(SIG_SETMASK, OS_ALL_SIGNALS);
    if (!step->found_function)
        return UNWINDER_NO_TABLE;
    if (result <= 0)
        return result == 0 ? UNWINDER_AT_END : UNWINDER_FAILED;
    unw_word_t outer[ARCH_REGISTER_COUNT] = {0};
    for (int number = 0; number < ARCH_REGISTER_COUNT; number++)
        libunwind.get_reg(&cursor, number == ARCH_PC ? UNW_REG_IP : number, &outer[number]);
    memcpy(step->frame->registers, outer, sizeof outer);
    return UNWINDER_STEPPED;
}

enum unwinder_result unwinder_step(struct unwinder_frame *frame)
{
    struct step step = {frame, .module = module_get(module_find(frame->registers[ARCH_PC]))};
    step.entry = eh_frame_nearest_entry(step.module, frame->registers[ARCH_PC]);
    if (!step.entry)
        return UNWINDER_NO_TABLE;
    if (holds_gate_for_fork)
        return take_step(&step);
    if (!is_loaded() || !enter_gate())
        return UNWINDER_UNAVAILABLE;
    enum unwinder_result result = take_step(&step);
    leave_gate();
    return result;
}
