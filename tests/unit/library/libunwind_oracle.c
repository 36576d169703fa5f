#include "libunwind_oracle.h"

#include "base/load_library.h"
#include "sampler/stack/eh_frame.h"

#include <libunwind.h>

#define QUOTED(name) #name
#define SYMBOL(name) QUOTED(name)

/* Opened privately: linked, it would replace glibc's backtrace, the other tests' oracle. */
static struct {
    __typeof__(unw_create_addr_space) *create_addr_space;
    __typeof__(unw_init_remote) *init_remote;
    __typeof__(unw_step) *step;
    __typeof__(unw_get_reg) *get_reg;
    /* Exported for libunwind-ptrace and perf, but in no installed header. */
    int (*search_unwind_table)(unw_addr_space_t space, unw_word_t pc, unw_dyn_info_t *table,
                               unw_proc_info_t *info, int needs_unwind_info, void *step);
} libunwind;

static unw_addr_space_t address_space;

struct step {
    struct unwinder_frame *frame;
    const struct module *module;
    const struct eh_frame_entry *entry;
    bool found_function;
};

static int find_function(unw_addr_space_t space, unw_word_t pc, unw_proc_info_t *info,
                         int needs_unwind_info, void *context)
{
    struct step *step = context;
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
    (void)space, (void)context;
    *list = 0;
    return -UNW_ENOINFO;
}

static int access_memory(unw_addr_space_t space, unw_word_t address, unw_word_t *word, int writes,
                         void *context)
{
    (void)space, (void)writes;
    const struct step *step = context;
    bool is_in_tables = address >= step->module->eh_frame_start &&
                        address <= step->module->eh_frame_end - sizeof *word;
    if (!is_in_tables && !readable_check(&step->frame->stack, address, sizeof *word))
        return -UNW_EINVAL;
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

const char *oracle_load(void)
{
    static const struct library_function functions[] = {
        {SYMBOL(unw_create_addr_space), &libunwind.create_addr_space},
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
    const char *error =
        load_library("libunwind-" SYMBOL(UNW_TARGET) ".so.8", functions, COUNT_OF(functions));
    if (!error)
        address_space = libunwind.create_addr_space(&accessors, 0);
    return error;
}

enum unwinder_result oracle_step(struct unwinder_frame *frame)
{
    struct step step = {frame, .module = module_get(module_find(frame->registers[ARCH_PC]))};
    step.entry = eh_frame_nearest_entry(step.module, frame->registers[ARCH_PC]);
    if (!step.entry)
        return UNWINDER_NO_TABLE;
    unw_cursor_t cursor = {0};
    if (libunwind.init_remote(&cursor, address_space, &step) < 0)
        return UNWINDER_FAILED;
    int result = libunwind.step(&cursor);
    if (!step.found_function)
        return UNWINDER_NO_TABLE;
    if (result <= 0)
        return result == 0 ? UNWINDER_AT_END : UNWINDER_FAILED;
    unw_word_t outer[ARCH_REGISTER_COUNT] = {0};
    for (int number = 0; number < ARCH_REGISTER_COUNT; number++)
        libunwind.get_reg(&cursor, number == ARCH_PC ? UNW_REG_IP : number, &outer[number]);
    memcpy(frame->registers, outer, sizeof outer);
    return UNWINDER_STEPPED;
}
