#include "sampler/stack/cfi_row.h"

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
    DEF_CFA_SIGNED = 0x12,
    DEF_CFA_OFFSET_SIGNED = 0x13,
    VALUE_OFFSET = 0x14,
    VALUE_OFFSET_SIGNED = 0x15,
    VALUE_EXPRESSION = 0x16,
    TOGGLE_RETURN_SIGNING = 0x2d, /* on aarch64; a walk strips every return address */
    ARGUMENTS_SIZE = 0x2e,
};

/* DW_OP_* */
enum { LOAD = 0x06, REGISTER_PLUS = 0x70 };

/* Compilers remember one state at a time. */
enum { MAX_REMEMBERED = 2, MAX_REMEMBERED_IN_FULL = 16 };

struct machine {
    const struct eh_frame_function *function;
    uint64_t bytes_to_go; /* from the current row's start to the address */
    struct cfi_place *row;
    struct cfi_place *saved_rows; /* the row after the common instructions, then the remembered */
    uint8_t columns;
    uint8_t remembered_count, max_remembered;
    bool has_failed : 1, has_other_columns : 1;
    int32_t cfa_offset; /* outlasts an expression, after which a new register may take it up */
};

size_t cfi_column_of(const struct eh_frame_function *function, uint64_t number)
{
    if (number == function->return_column)
        return CFI_RETURN;
    if (number == ARCH_FP)
        return CFI_FP;
    if (number == ARCH_SP)
        return CFI_SP;
    return number < ARCH_REGISTER_COUNT ? CFI_COLUMN_COUNT + number : SIZE_MAX;
}

static struct cfi_place place(enum cfi_kind kind, uint64_t offset)
{
    bool fits = (int64_t)offset == (int32_t)offset;
    return (struct cfi_place){.kind = fits ? kind : CFI_OUT_OF_RANGE, .offset = (int32_t)offset};
}

static struct cfi_place sum(uint64_t base, uint64_t offset)
{
    struct cfi_place where = place(base < ARCH_REGISTER_COUNT ? CFI_SUM : CFI_OUT_OF_RANGE, offset);
    where.base = (uint8_t)base;
    return where;
}

static void set(struct machine *machine, uint64_t number, struct cfi_place where)
{
    size_t column = cfi_column_of(machine->function, number);
    if (column < machine->columns)
        machine->row[column] = where;
    else
        machine->has_other_columns = true;
}

static void set_factored(struct machine *machine, uint64_t number, enum cfi_kind kind,
                         uint64_t factored_offset)
{
    set(machine, number, place(kind, factored_offset * machine->function->data_factor));
}

static void restore(struct machine *machine, uint64_t number)
{
    size_t column = cfi_column_of(machine->function, number);
    if (column < machine->columns)
        machine->row[column] = machine->saved_rows[column];
}

static void save_row(struct machine *machine, size_t index)
{
    for (size_t column = 0; column < machine->columns; column++)
        machine->saved_rows[index * machine->columns + column] = machine->row[column];
}

static void restore_row(struct machine *machine, size_t index)
{
    for (size_t column = 0; column < machine->columns; column++)
        machine->row[column] = machine->saved_rows[index * machine->columns + column];
    if (machine->row[CFI_CFA].kind == CFI_SUM)
        machine->cfa_offset = machine->row[CFI_CFA].offset;
}

static void set_cfa(struct machine *machine, uint64_t base, uint64_t offset)
{
    machine->row[CFI_CFA] = sum(base, offset);
    machine->cfa_offset = (int32_t)offset;
}

static void set_cfa_offset(struct machine *machine, uint64_t offset)
{
    machine->has_failed |= machine->row[CFI_CFA].kind == CFI_UNCHANGED;
    machine->cfa_offset = (int32_t)offset;
    if (machine->row[CFI_CFA].kind == CFI_SUM)
        set_cfa(machine, machine->row[CFI_CFA].base, offset);
}

/* Spots the one form that compilers emit, a slot beside the frame pointer. An expression that gives
 * a value, and not its address, then ends in a load. */
static struct cfi_place read_expression(const struct machine *machine, struct dwarf_bytes *code,
                                        enum cfi_kind kind)
{
    uint64_t length = dwarf_unsigned(code);
    struct dwarf_bytes expression = dwarf_take(code, length), rest = expression;
    bool starts_at_fp = dwarf_byte(&rest) == REGISTER_PLUS + ARCH_FP;
    uint64_t offset = dwarf_signed(&rest);
    if (starts_at_fp && (kind != CFI_COMPUTED || dwarf_byte(&rest) == LOAD) &&
        dwarf_is_spent(&rest))
        return place(CFI_FP_STORED, offset);
    bool fits = length <= UINT16_MAX && length == (uint64_t)(expression.end - expression.next);
    struct cfi_place where =
        place(fits ? kind : CFI_OUT_OF_RANGE,
              (uintptr_t)expression.next - (uintptr_t)machine->function->instructions.next);
    where.expression_bytes = (uint16_t)length;
    return where;
}

static struct cfi_place copy_of(uint64_t source, uint64_t number)
{
    return source == number ? place(CFI_UNCHANGED, 0) : sum(source, 0);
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
    case DEF_CFA_SIGNED:
        set_cfa(machine, number, dwarf_signed(code) * machine->function->data_factor);
        break;
    case DEF_CFA_REGISTER:
        set_cfa(machine, number, (uint64_t)machine->cfa_offset);
        break;
    case VALUE_OFFSET:
        set_factored(machine, number, CFI_FROM_CFA, dwarf_unsigned(code));
        break;
    case VALUE_OFFSET_SIGNED:
        set_factored(machine, number, CFI_FROM_CFA, dwarf_signed(code));
        break;
    case OFFSET_EXTENDED:
        set_factored(machine, number, CFI_STORED, dwarf_unsigned(code));
        break;
    case OFFSET_EXTENDED_SIGNED:
        set_factored(machine, number, CFI_STORED, dwarf_signed(code));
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
        set(machine, number, copy_of(dwarf_unsigned(code), number));
        break;
    case EXPRESSION:
        set(machine, number, read_expression(machine, code, CFI_STORED_AT_COMPUTED));
        break;
    case VALUE_EXPRESSION:
        set(machine, number, read_expression(machine, code, CFI_COMPUTED));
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
        set_factored(machine, operand, CFI_STORED, dwarf_unsigned(code));
        break;
    case RESTORE:
        restore(machine, operand);
        break;
    case DEF_CFA_OFFSET:
        set_cfa_offset(machine, dwarf_unsigned(code));
        break;
    case DEF_CFA_OFFSET_SIGNED:
        set_cfa_offset(machine, dwarf_signed(code) * machine->function->data_factor);
        break;
    case DEF_CFA_EXPRESSION:
        machine->row[CFI_CFA] = read_expression(machine, code, CFI_COMPUTED);
        break;
    case REMEMBER_STATE:
        machine->has_failed = machine->remembered_count == machine->max_remembered;
        if (!machine->has_failed)
            save_row(machine, ++machine->remembered_count);
        break;
    case RESTORE_STATE:
        machine->has_failed = !machine->remembered_count;
        if (!machine->has_failed)
            restore_row(machine, machine->remembered_count--);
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

static bool run_function(struct machine *machine)
{
    if (run(machine, machine->function->common_instructions)) {
        save_row(machine, 0);
        run(machine, machine->function->instructions);
    }
    return !machine->has_failed;
}

bool cfi_row_at(const struct eh_frame_function *function, uintptr_t address, struct cfi_row *row)
{
    struct cfi_place saved[(1 + MAX_REMEMBERED) * COUNT_OF(row->places)] = {0};
    *row = (struct cfi_row){0};
    struct machine machine = {
        function, address - function->start, row->places,
        saved,    COUNT_OF(row->places),     .max_remembered = MAX_REMEMBERED};
    bool is_sound = run_function(&machine);
    row->saves_other_registers = machine.has_other_columns;
    return is_sound;
}

bool cfi_full_row_at(const struct eh_frame_function *function, uintptr_t address,
                     struct cfi_full_row *row)
{
    struct cfi_place saved[(1 + MAX_REMEMBERED_IN_FULL) * COUNT_OF(row->places)] = {0};
    *row = (struct cfi_full_row){0};
    return run_function(&(struct machine){function, address - function->start, row->places, saved,
                                          COUNT_OF(row->places),
                                          .max_remembered = MAX_REMEMBERED_IN_FULL});
}
