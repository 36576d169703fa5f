#include "sampler/stack/cfi_row.h"

#include "base/arch/unwind.h"

/* DW_CFA_*. The first three hold an operand in their low bits. */
enum instruction {
    SHORT_OPERAND = 0x3f,
    ADVANCE = 0x40,
    OFFSET = 0x80,
    RESTORE = 0xc0,
    NOP = 0x00,
    ADVANCE_1 = 0x02,
    ADVANCE_2 = 0x03,
    ADVANCE_4 = 0x04,
    OFFSET_EXTENDED = 0x05,
    RESTORE_EXTENDED = 0x06,
    UNDEFINED = 0x07,
    SAME_VALUE = 0x08,
    REGISTER = 0x09,
    REMEMBER_STATE = 0x0a,
    RESTORE_STATE = 0x0b,
    DEF_CFA = 0x0c,
    DEF_CFA_REGISTER = 0x0d,
    DEF_CFA_OFFSET = 0x0e,
    DEF_CFA_EXPRESSION = 0x0f,
    EXPRESSION = 0x10,
    OFFSET_EXTENDED_SIGNED = 0x11,
    TOGGLE_RETURN_SIGNING = 0x2d, /* on aarch64; a walk strips every return address */
    ARGUMENTS_SIZE = 0x2e,
};

/* DW_OP_* */
enum { LOAD = 0x06, REGISTER_PLUS = 0x70 };

/* Compilers remember one state at a time. */
enum { MAX_REMEMBERED = 2 };

struct machine {
    const struct eh_frame_function *function;
    uint64_t bytes_to_go; /* from the current row's start to the address */
    bool has_failed;
    uint8_t remembered_count;
    struct cfi_row *row;
    struct cfi_row initial, remembered[MAX_REMEMBERED];
};

static enum cfi_column column_of(const struct machine *machine, uint64_t number)
{
    if (number == machine->function->return_column)
        return CFI_RETURN;
    if (number == ARCH_FP)
        return CFI_FP;
    return number == ARCH_SP ? CFI_SP : CFI_COLUMN_COUNT;
}

static struct cfi_place place(enum cfi_kind kind, uint64_t offset)
{
    bool fits = (int64_t)offset == (int32_t)offset;
    return (struct cfi_place){.kind = fits ? kind : CFI_ELSEWHERE, .offset = (int32_t)offset};
}

static void set(struct machine *machine, uint64_t number, struct cfi_place where)
{
    enum cfi_column column = column_of(machine, number);
    if (column != CFI_COLUMN_COUNT)
        machine->row->places[column] = where;
}

static void set_stored(struct machine *machine, uint64_t number, uint64_t factored_offset)
{
    set(machine, number, place(CFI_STORED, factored_offset * machine->function->data_factor));
}

static void restore(struct machine *machine, uint64_t number)
{
    enum cfi_column column = column_of(machine, number);
    if (column != CFI_COLUMN_COUNT)
        machine->row->places[column] = machine->initial.places[column];
}

static void set_cfa(struct machine *machine, uint64_t base, uint64_t offset)
{
    machine->row->places[CFI_CFA] = place(base <= UINT8_MAX ? CFI_SUM : CFI_ELSEWHERE, offset);
    machine->row->places[CFI_CFA].base = (uint8_t)base;
}

/* Only a sum can have half of it changed. */
static const struct cfi_place *cfa_to_change(struct machine *machine)
{
    machine->has_failed |= machine->row->places[CFI_CFA].kind != CFI_SUM;
    return &machine->row->places[CFI_CFA];
}

/* A register's expression gives its address, but the CFA's gives its value, and so ends in a load.
 */
static struct cfi_place read_expression(struct dwarf_bytes *code, bool is_for_cfa)
{
    uint64_t length = dwarf_unsigned(code);
    struct dwarf_bytes expression = dwarf_take(code, length);
    bool starts_at_fp = dwarf_byte(&expression) == REGISTER_PLUS + ARCH_FP;
    uint64_t offset = dwarf_signed(&expression);
    bool is_plain = starts_at_fp && (!is_for_cfa || dwarf_byte(&expression) == LOAD) &&
                    dwarf_is_spent(&expression);
    return place(is_plain ? CFI_FP_STORED : CFI_ELSEWHERE, offset);
}

/* False if the next row starts past the address. */
static bool advance(struct machine *machine, uint64_t factored_bytes)
{
    return !__builtin_sub_overflow(machine->bytes_to_go,
                                   factored_bytes * machine->function->code_factor,
                                   &machine->bytes_to_go);
}

/* The instructions that start with a register. */
static void run_for_register(struct machine *machine, uint8_t instruction, struct dwarf_bytes *code)
{
    uint64_t number = dwarf_unsigned(code);
    switch (instruction) {
    case DEF_CFA:
        set_cfa(machine, number, dwarf_unsigned(code));
        break;
    case DEF_CFA_REGISTER:
        set_cfa(machine, number, (uint64_t)cfa_to_change(machine)->offset);
        break;
    case OFFSET_EXTENDED:
        set_stored(machine, number, dwarf_unsigned(code));
        break;
    case OFFSET_EXTENDED_SIGNED:
        set_stored(machine, number, dwarf_signed(code));
        break;
    case RESTORE_EXTENDED:
        restore(machine, number);
        break;
    case UNDEFINED:
        set(machine, number, place(CFI_UNDEFINED, 0));
        break;
    case SAME_VALUE:
        set(machine, number, place(CFI_UNCHANGED, 0));
        break;
    case REGISTER:
        set(machine, number,
            place(dwarf_unsigned(code) == number ? CFI_UNCHANGED : CFI_ELSEWHERE, 0));
        break;
    case EXPRESSION:
        set(machine, number, read_expression(code, false));
        break;
    default:
        machine->has_failed = true;
    }
}

/* False once the address's row is complete. */
static bool run_one(struct machine *machine, struct dwarf_bytes *code)
{
    uint8_t instruction = dwarf_byte(code), operand = instruction & SHORT_OPERAND;
    switch (instruction == operand ? instruction : instruction - operand) {
    case ADVANCE:
        return advance(machine, operand);
    case ADVANCE_1:
        return advance(machine, dwarf_byte(code));
    case ADVANCE_2:
        return advance(machine, dwarf_fixed(code, sizeof(uint16_t)));
    case ADVANCE_4:
        return advance(machine, dwarf_fixed(code, sizeof(uint32_t)));
    case OFFSET:
        set_stored(machine, operand, dwarf_unsigned(code));
        break;
    case RESTORE:
        restore(machine, operand);
        break;
    case DEF_CFA_OFFSET:
        set_cfa(machine, cfa_to_change(machine)->base, dwarf_unsigned(code));
        break;
    case DEF_CFA_EXPRESSION:
        machine->row->places[CFI_CFA] = read_expression(code, true);
        break;
    case REMEMBER_STATE:
        machine->has_failed = machine->remembered_count == MAX_REMEMBERED;
        if (!machine->has_failed)
            machine->remembered[machine->remembered_count++] = *machine->row;
        break;
    case RESTORE_STATE:
        machine->has_failed = !machine->remembered_count;
        if (!machine->has_failed)
            *machine->row = machine->remembered[--machine->remembered_count];
        break;
    case ARGUMENTS_SIZE:
        dwarf_unsigned(code);
        break;
    case NOP:
    case TOGGLE_RETURN_SIGNING:
        break;
    default:
        run_for_register(machine, instruction, code);
    }
    return !machine->has_failed;
}

static bool run(struct machine *machine, struct dwarf_bytes code)
{
    while (!dwarf_is_spent(&code)) {
        if (!run_one(machine, &code))
            return false;
    }
    return true;
}

bool cfi_row_at(const struct eh_frame_function *function, uintptr_t address, struct cfi_row *row)
{
    struct machine machine = {function, address - function->start, .row = row};
    *row = (struct cfi_row){0};
    if (run(&machine, function->common_instructions)) {
        machine.initial = *row;
        run(&machine, function->instructions);
    }
    return !machine.has_failed;
}
