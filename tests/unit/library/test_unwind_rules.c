#include "libunwind_oracle.h"

#include "base/numbers.h"
#include "base/side_stack.h"
#include "sampler/stack/capture.h"
#include "sampler/stack/cfi_row.h"
#include "sampler/stack/expression.h"
#include "sampler/stack/walk.h"

#include <criterion/criterion.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

TestSuite(unwind_rules, .timeout = 240);

/* Every word points at another one near the middle, so any rule can be followed. */
enum { STACK_WORDS = 1 << 19, MIDDLE = STACK_WORDS / 4 };
static uintptr_t stack[STACK_WORDS];

struct comparison {
    const struct module *module;
    size_t stride;
    size_t by_kind[RULE_MISSING + 1];
    uintptr_t differing_offset;
};

static struct unwinder_frame frame_at(uintptr_t address)
{
    struct unwinder_frame frame = {.stack = {(uintptr_t)stack, sizeof stack}};
    for (int number = 0; number < ARCH_REGISTER_COUNT; number++)
        frame.registers[number] = (uintptr_t)&stack[MIDDLE + 200 + number];
    frame.registers[ARCH_PC] = address;
    frame.registers[ARCH_SP] = (uintptr_t)&stack[MIDDLE];
    frame.registers[ARCH_FP] = (uintptr_t)&stack[MIDDLE + 98];
    return frame;
}

/* As in longjmp. libunwind 1.6 takes the CFA for the stack pointer even then. */
static bool has_rule_for_sp(uintptr_t address)
{
    struct eh_frame_function function;
    struct cfi_row row;
    return eh_frame_find(module_get(module_find(address)), address, &function) == EH_FRAME_FOUND &&
           cfi_row_at(&function, address, &row) && row.places[CFI_SP].kind != CFI_UNCHANGED;
}

static bool full_step_agrees(uintptr_t address, const struct unwinder_frame *theirs,
                             enum unwinder_result their_result)
{
    static const int kept[] = {ARCH_PC, ARCH_SP, ARCH_CALLEE_SAVED_REGISTERS};
    struct unwinder_frame ours = frame_at(address);
    bool agrees =
        unwinder_step(&ours) == their_result && ours.function_start == theirs->function_start;
    for (size_t i = 0; i < COUNT_OF(kept); i++)
        agrees &= ours.registers[kept[i]] == theirs->registers[kept[i]] ||
                  (kept[i] == ARCH_SP && has_rule_for_sp(address));
    return agrees;
}

static bool agrees_with_libunwind(uintptr_t address, const struct frame *frame)
{
    struct unwinder_frame theirs = frame_at(address);
    struct position position = {address, theirs.registers[ARCH_SP], theirs.registers[ARCH_FP]};
    enum unwinder_result result = oracle_step(&theirs);
    if (!full_step_agrees(address, &theirs, result))
        return false;
    if (frame->kind == RULE_COMPLEX)
        return true;
    if (frame->kind == RULE_MISSING)
        return result == UNWINDER_NO_TABLE;
    if (frame->kind == RULE_ENTRY)
        return result == UNWINDER_AT_END;
    if (frame->kind == RULE_LEAF) {
        position.address = (uintptr_t)&stack[MIDDLE + 200 + ARCH_LINK_REGISTER] - 1;
        position.sp += frame->rule.cfa_offset;
    } else if (walk_step(&(struct walk){0}, frame, &position) != WALK_STEPPED) {
        return false;
    }
    return result == UNWINDER_STEPPED && theirs.registers[ARCH_PC] == position.address + 1 &&
           theirs.registers[ARCH_SP] == position.sp && theirs.registers[ARCH_FP] == position.fp;
}

static void compare_module(void *context)
{
    struct comparison *comparison = context;
    const struct module *module = comparison->module;
    for (uintptr_t at = module->code_start; at < module->code_end; at += comparison->stride) {
        struct frame frame = {.address = at};
        frame.kind = rule_learn(at, module, &frame.rule, &frame.thin_offset);
        comparison->by_kind[frame.kind]++;
        bool has_rule = frame.kind != RULE_SIGNAL && frame.kind != RULE_NO_FRAME;
        if (has_rule && !agrees_with_libunwind(at, &frame))
            comparison->differing_offset = at - module->bias;
    }
}

static struct comparison compare_module_of(const void *function, size_t stride)
{
    cr_assert_null(oracle_load());
    for (size_t i = 0; i < STACK_WORDS; i++)
        stack[i] = (uintptr_t)&stack[MIDDLE + i * 7919 % 65521 * 2];
    struct comparison comparison = {module_get(module_find((uintptr_t)function)), stride, {0}, 0};
    cr_assert_not_null(comparison.module);
    cr_assert(side_stack_try(compare_module, &comparison));
    cr_assert_eq(comparison.differing_offset, 0, "%s at %#zx", comparison.module->path,
                 (size_t)comparison.differing_offset);
    return comparison;
}

static size_t plain_rules(const struct comparison *comparison)
{
    return comparison->by_kind[RULE_FROM_SP] + comparison->by_kind[RULE_FROM_FP];
}

Test(unwind_rules, equal_libunwinds_throughout_libc)
{
    struct comparison libc = compare_module_of(dlsym(RTLD_NEXT, "getpid"), 5);
    cr_assert_gt(libc.by_kind[RULE_ENTRY], 0);
    cr_assert_gt(libc.by_kind[RULE_MISSING], 0);
    cr_assert_gt(plain_rules(&libc), 100 * libc.by_kind[RULE_COMPLEX]);
}

Test(unwind_rules, equal_libunwinds_throughout_this_program)
{
    struct comparison program = compare_module_of(compare_module, 1);
    cr_assert_gt(plain_rules(&program), 20 * program.by_kind[RULE_COMPLEX]);
}

Test(unwind_rules, equal_libunwinds_in_code_with_exception_tables)
{
    void *library = dlopen("libstdc++.so.6", RTLD_NOW);
    cr_assert_not_null(library);
    struct comparison cxx = compare_module_of(dlsym(library, "__cxa_throw"), 5);
    cr_assert_gt(plain_rules(&cxx), 20 * cxx.by_kind[RULE_COMPLEX]);
}

/* Its assembly code keeps the CFA in all kinds of places. */
Test(unwind_rules, equal_libunwinds_throughout_libcrypto)
{
    void *library = dlopen("libcrypto.so.3", RTLD_NOW);
    cr_assert_not_null(library);
    struct comparison crypto = compare_module_of(dlsym(library, "OpenSSL_version"), 61);
    cr_assert_gt(crypto.by_kind[RULE_COMPLEX], ARCH_LINK_REGISTER < 0 ? 100 : 0);
    cr_assert_gt(crypto.by_kind[RULE_COMPLEX] + crypto.by_kind[RULE_SWITCHED],
                 ARCH_LINK_REGISTER < 0 ? 1000 : 0);
    cr_assert(crypto.by_kind[RULE_SWITCHED] > 100 || ARCH_LINK_REGISTER >= 0);
}

static bool evaluate(const char *code, size_t bytes, uintptr_t *value)
{
    static const uintptr_t word = 0x1122334455667788, cfa = 100;
    const uintptr_t registers[ARCH_REGISTER_COUNT] = {7, (uintptr_t)&word};
    struct dwarf_bytes expression = {(const uint8_t *)code, (const uint8_t *)code + bytes};
    return expression_evaluate(expression, registers, &cfa, &(struct readable_range){0}, value);
}

#define CODE(text) text, sizeof(text) - 1

Test(unwind_rules, evaluate_every_operation)
{
    static const struct {
        const char *code;
        size_t bytes;
        intptr_t value;
    } cases[] = {
        {CODE("\x96"), 100},
        {CODE("\x70\x7e"), 5},
        {CODE("\x92\x00\x03"), 10},
        {CODE("\x71\x00\x06"), 0x1122334455667788},
        {CODE("\x71\x00\x94\x02"), 0x7788},
        {CODE("\x03\x01\x02\0\0\0\0\0\0"), 0x201},
        {CODE("\x08\xff"), 255},
        {CODE("\x0b\xfe\xff"), -2},
        {CODE("\x0c\xfe\xff\xff\xff"), 0xfffffffe},
        {CODE("\x10\x80\x01"), 128},
        {CODE("\x11\x7b\x19"), 5},
        {CODE("\x12\x22"), 200},
        {CODE("\x31\x13"), 100},
        {CODE("\x31\x14"), 100},
        {CODE("\x31\x32\x15\x02"), 100},
        {CODE("\x31\x16\x1c"), -99},
        {CODE("\x31\x32\x17\x1c\x1c"), -97},
        {CODE("\x1f\x37\x1b"), -14},
        {CODE("\x37\x1d\x33\x1e"), 6},
        {CODE("\x20"), -101},
        {CODE("\x3f\x1a\x33\x21\x31\x27\x23\x02"), 8},
        {CODE("\x32\x24\x33\x25"), 50},
        {CODE("\x1f\x32\x26"), -25},
        {CODE("\x1f\x30\x2d"), 1},
        {CODE("\x1f\x30\x2b"), 0},
        {CODE("\x12\x2a\x31\x2c\x31\x29\x30\x2e"), 1},
        {CODE("\x2f\x01\x00\x31"), 100},
        {CODE("\x31\x1c\x12\x28\xfa\xff"), 0}, /* counts down */
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uintptr_t value = 0;
        cr_assert(evaluate(cases[i].code, cases[i].bytes, &value), "case %zu", i);
        cr_assert_eq((intptr_t)value, cases[i].value, "case %zu", i);
    }
}

Test(unwind_rules, refuse_broken_expressions)
{
    uintptr_t value = 0;
    cr_assert_not(evaluate(CODE("\x06"), &value), "an unreadable address");
    cr_assert_not(evaluate(CODE("\x30\x1b"), &value), "a division by zero");
    cr_assert_not(evaluate(CODE("\x13"), &value), "an empty stack");
    cr_assert_not(evaluate(CODE("\x12\x2f\xfc\xff"), &value), "a full stack");
    cr_assert_not(evaluate(CODE("\x2f\xfd\xff"), &value), "an endless loop");
    cr_assert_not(evaluate(CODE("\x2f\x01\x00"), &value), "a jump past the end");
    cr_assert_not(evaluate(CODE("\x92\x7f\x00"), &value), "an unknown register");
    cr_assert_not(evaluate(CODE("\x31\xe0"), &value), "an unknown operation");
}

static struct eh_frame_function function_of(const uint8_t *code, size_t bytes)
{
    return (struct eh_frame_function){.code_factor = 1,
                                      .data_factor = (uint64_t)-8,
                                      .return_column = ARCH_PC,
                                      .instructions = {code, code + bytes}};
}

Test(unwind_rules, follow_a_realigned_stack)
{
    /* The CFA is stored at fp - 40, and the caller's fp at fp. */
    const uint8_t code[] = {0x0f,    3, 0x70 + ARCH_FP, 0x58, 0x06, 0x10,
                            ARCH_FP, 2, 0x70 + ARCH_FP, 0};
    struct eh_frame_function function = function_of(code, sizeof code);
    struct cfi_row row;
    cr_assert(cfi_row_at(&function, 0, &row));
    cr_assert_eq(row.places[CFI_CFA].kind, CFI_FP_STORED);
    cr_assert_eq(row.places[CFI_CFA].offset, -40);
    cr_assert_eq(row.places[CFI_FP].kind, CFI_FP_STORED);
    cr_assert_eq(row.places[CFI_FP].offset, 0);
}

Test(unwind_rules, are_refused_for_unknown_instructions_and_unbalanced_states)
{
    const uint8_t codes[][3] = {{0x3f, 0, 0}, {0x0b, 0, 0}, {0x0a, 0x0a, 0x0a}, {0x0e, 8, 0}};
    for (size_t i = 0; i < COUNT_OF(codes); i++) {
        struct eh_frame_function function = function_of(codes[i], sizeof codes[i]);
        cr_assert_not(cfi_row_at(&function, 0, &(struct cfi_row){0}), "case %zu", i);
    }
}

/* One page between two that fault. Its table is sound, and leads to records full of junk. */
Test(unwind_rules, never_read_past_a_damaged_table)
{
    const uint8_t sound[] = {
        1,
        0x1b,
        0x03,
        0x3b,
        0,
        0,
        0,
        0,
        1,
        0,
        0,
        0,
        0,
        0,
        0,
        0,
        44,
        0,
        0,
        0,
        20,
        0,
        0,
        0,
        0,
        0,
        0,
        0,
        1,
        'z',
        'R',
        0,
        1,
        0x78,
        ARCH_PC,
        1,
        0x1b,
        0x0c,
        ARCH_SP,
        8,
        0x80 + ARCH_PC,
        1,
        0,
        0,
        16,
        0,
        0,
        0,
        28,
        0,
        0,
        0,
        0,
        0,
        0,
        0,
        64,
        0,
        0,
        0,
        0,
        0x41,
        0x0e,
        16,
    };
    size_t page = (size_t)getpagesize();
    uint8_t *memory = mmap(NULL, 3 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    cr_assert_eq(mprotect(memory + page, page, PROT_READ | PROT_WRITE), 0);
    uint8_t *table = memory + 2 * page - sizeof sound;
    struct module module = {.eh_frame_header = table,
                            .eh_frame_start = (uintptr_t)memory + page,
                            .eh_frame_end = (uintptr_t)memory + 2 * page};
    struct rule rule;
    memcpy(table, sound, sizeof sound);
    cr_assert_eq(rule_learn((uintptr_t)table + 1, &module, &rule, &(uint8_t){0}), RULE_FROM_SP);
    cr_assert_eq(rule.cfa_offset, 16);
    unsigned seed = 1;
    size_t refused = 0;
    for (int round = 0; round < 100000; round++) {
        memcpy(table, sound, sizeof sound);
        for (int damage = 0; damage < 3; damage++)
            table[12 + rand_r(&seed) % (sizeof sound - 12)] = (uint8_t)rand_r(&seed);
        refused += rule_learn((uintptr_t)table + 1, &module, &rule, &(uint8_t){0}) >= RULE_COMPLEX;
    }
    cr_assert_gt(refused, 50000);
}
