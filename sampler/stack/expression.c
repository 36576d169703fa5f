#include "sampler/stack/expression.h"

#include <limits.h>

/* DW_OP_*. The last two are the first of 32, with an operand added. */
enum operation {
    ADDRESS = 0x03,
    LOAD = 0x06,
    FIRST_CONSTANT = 0x08, /* of 1, 2, 4 and 8 bytes, each unsigned and then signed */
    LAST_CONSTANT = 0x0f,
    UNSIGNED_CONSTANT = 0x10,
    SIGNED_CONSTANT = 0x11,
    DUPLICATE = 0x12,
    DROP = 0x13,
    OVER = 0x14,
    PICK = 0x15,
    SWAP = 0x16,
    ROTATE = 0x17,
    ABSOLUTE = 0x19,
    AND = 0x1a,
    DIVIDE = 0x1b,
    MINUS = 0x1c,
    MODULO = 0x1d,
    MULTIPLY = 0x1e,
    NEGATE = 0x1f,
    NOT = 0x20,
    OR = 0x21,
    PLUS = 0x22,
    PLUS_CONSTANT = 0x23,
    SHIFT_LEFT = 0x24,
    SHIFT_RIGHT = 0x25,
    SHIFT_RIGHT_SIGNED = 0x26,
    XOR = 0x27,
    BRANCH = 0x28,
    EQUAL = 0x29,
    AT_LEAST = 0x2a,
    GREATER = 0x2b,
    AT_MOST = 0x2c,
    LESS = 0x2d,
    UNEQUAL = 0x2e,
    SKIP = 0x2f,
    ANY_REGISTER_PLUS = 0x92,
    LOAD_BYTES = 0x94,
    NOP = 0x96,
    LITERAL = 0x30,
    REGISTER_PLUS = 0x70,
};

enum { LAST_OPERAND = 31, WORD_BITS = 64, MAX_DEPTH = 64, MAX_OPERATIONS = 1000 };

struct evaluation {
    const uint8_t *start;
    struct dwarf_bytes code;
    const uintptr_t *registers;
    struct readable_range *readable;
    bool has_failed;
    size_t depth;
    uint64_t stack[MAX_DEPTH];
};

static uint64_t fail(struct evaluation *state)
{
    state->has_failed = true;
    return 0;
}

static void push(struct evaluation *state, uint64_t value)
{
    if (state->depth < MAX_DEPTH)
        state->stack[state->depth++] = value;
    else
        fail(state);
}

static uint64_t pop(struct evaluation *state)
{
    return state->depth ? state->stack[--state->depth] : fail(state);
}

static uint64_t pick(struct evaluation *state, size_t from_top)
{
    return from_top < state->depth ? state->stack[state->depth - 1 - from_top] : fail(state);
}

/* Moves the top of the stack under the next few entries. */
static void sink(struct evaluation *state, size_t entries)
{
    if (state->depth <= entries) {
        fail(state);
        return;
    }
    uint64_t *lowest = &state->stack[state->depth - 1 - entries], top = lowest[entries];
    memmove(lowest + 1, lowest, entries * sizeof top);
    *lowest = top;
}

static uint64_t load(struct evaluation *state, size_t bytes)
{
    uint64_t address = pop(state), value = 0;
    if (!address || !bytes || bytes > sizeof value ||
        !readable_check(state->readable, address, bytes))
        return fail(state);
    memcpy(&value, (const void *)address, bytes);
    return value;
}

static uint64_t register_plus(struct evaluation *state, uint64_t number)
{
    uint64_t offset = dwarf_signed(&state->code);
    return number < ARCH_REGISTER_COUNT ? state->registers[number] + offset : fail(state);
}

static uint64_t constant(struct evaluation *state, unsigned form)
{
    size_t bytes = (size_t)1 << form / 2, spare_bits = WORD_BITS - bytes * CHAR_BIT;
    uint64_t value = dwarf_fixed(&state->code, bytes);
    return form % 2 ? (uint64_t)((int64_t)(value << spare_bits) >> spare_bits) : value;
}

static void jump_if(struct evaluation *state, bool condition)
{
    int16_t distance = (int16_t)dwarf_fixed(&state->code, sizeof distance);
    if (!condition)
        return;
    if (distance < state->start - state->code.next || distance > state->code.end - state->code.next)
        fail(state);
    else
        state->code.next += distance;
}

/* The operations that take two entries. */
static uint64_t combine(struct evaluation *state, uint8_t operation)
{
    uint64_t right = pop(state), left = pop(state);
    int64_t signed_left = (int64_t)left, signed_right = (int64_t)right;
    switch (operation) {
    case AND:
        return left & right;
    case OR:
        return left | right;
    case XOR:
        return left ^ right;
    case PLUS:
        return left + right;
    case MINUS:
        return left - right;
    case MULTIPLY:
        return left * right;
    case DIVIDE:
        if (signed_right == -1) /* the CPU would trap on the lowest number */
            return -left;
        return right ? (uint64_t)(signed_left / signed_right) : fail(state);
    case MODULO:
        return right ? left % right : fail(state);
    case SHIFT_LEFT:
        return right < WORD_BITS ? left << right : 0;
    case SHIFT_RIGHT:
        return right < WORD_BITS ? left >> right : 0;
    case SHIFT_RIGHT_SIGNED:
        return (uint64_t)(signed_left >> (right < WORD_BITS ? right : WORD_BITS - 1));
    case EQUAL:
        return left == right;
    case UNEQUAL:
        return left != right;
    case AT_LEAST:
        return signed_left >= signed_right;
    case GREATER:
        return signed_left > signed_right;
    case AT_MOST:
        return signed_left <= signed_right;
    case LESS:
        return signed_left < signed_right;
    default:
        return fail(state);
    }
}

static uint64_t absolute(uint64_t value)
{
    return (int64_t)value < 0 ? -value : value;
}

/* The operations that push a result. */
static uint64_t result_of(struct evaluation *state, uint8_t operation)
{
    switch (operation) {
    case LITERAL ... LITERAL + LAST_OPERAND:
        return operation - LITERAL;
    case REGISTER_PLUS ... REGISTER_PLUS + LAST_OPERAND:
        return register_plus(state, operation - REGISTER_PLUS);
    case ANY_REGISTER_PLUS:
        return register_plus(state, dwarf_unsigned(&state->code));
    case FIRST_CONSTANT ... LAST_CONSTANT:
        return constant(state, operation - FIRST_CONSTANT);
    case ADDRESS:
        return dwarf_fixed(&state->code, sizeof(uintptr_t));
    case UNSIGNED_CONSTANT:
        return dwarf_unsigned(&state->code);
    case SIGNED_CONSTANT:
        return dwarf_signed(&state->code);
    case LOAD:
        return load(state, sizeof(uintptr_t));
    case LOAD_BYTES:
        return load(state, dwarf_byte(&state->code));
    case DUPLICATE:
        return pick(state, 0);
    case OVER:
        return pick(state, 1);
    case PICK:
        return pick(state, dwarf_byte(&state->code));
    case ABSOLUTE:
        return absolute(pop(state));
    case NEGATE:
        return -pop(state);
    case NOT:
        return ~pop(state);
    case PLUS_CONSTANT:
        return pop(state) + dwarf_unsigned(&state->code);
    default:
        return combine(state, operation);
    }
}

static void run_one(struct evaluation *state)
{
    uint8_t operation = dwarf_byte(&state->code);
    switch (operation) {
    case NOP:
        break;
    case DROP:
        pop(state);
        break;
    case SWAP:
        sink(state, 1);
        break;
    case ROTATE:
        sink(state, 2);
        break;
    case SKIP:
        jump_if(state, true);
        break;
    case BRANCH:
        jump_if(state, pop(state) != 0);
        break;
    default:
        push(state, result_of(state, operation));
    }
}

bool expression_evaluate(struct dwarf_bytes code, const uintptr_t registers[ARCH_REGISTER_COUNT],
                         const uintptr_t *cfa, struct readable_range *readable, uintptr_t *value)
{
    struct evaluation state = {code.next, code, registers, .readable = readable};
    if (cfa)
        push(&state, *cfa);
    for (size_t count = 0; !dwarf_is_spent(&state.code); count++) {
        if (state.has_failed || count == MAX_OPERATIONS)
            return false;
        run_one(&state);
    }
    *value = pop(&state);
    return !state.has_failed;
}

bool expression_is_saved_sp(struct dwarf_bytes code, struct saved_sp *saved)
{
    if (dwarf_byte(&code) != REGISTER_PLUS + ARCH_SP)
        return false;
    int64_t slot_offset = (int64_t)dwarf_signed(&code);
    uint8_t first = dwarf_byte(&code), second = dwarf_byte(&code);
    if (first != LOAD || second != PLUS_CONSTANT)
        return false;
    uint64_t addend = dwarf_unsigned(&code);
    *saved = (struct saved_sp){(int16_t)slot_offset, (uint16_t)addend};
    return dwarf_is_spent(&code) && saved->slot_offset == slot_offset && saved->addend == addend;
}
