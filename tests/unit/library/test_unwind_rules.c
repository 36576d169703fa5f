#include "base/numbers.h"
#include "base/side_stack.h"
#include "sampler/stack/capture.h"
#include "sampler/stack/cfi_row.h"
#include "sampler/stack/unwinder.h"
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

static bool agrees_with_libunwind(uintptr_t address, const struct frame *frame)
{
    struct position position = {address, (uintptr_t)&stack[MIDDLE], (uintptr_t)&stack[MIDDLE + 98]};
    struct unwinder_frame theirs = {0};
    for (int number = 0; number < ARCH_REGISTER_COUNT; number++)
        theirs.registers[number] = (uintptr_t)&stack[MIDDLE + 200 + number];
    theirs.registers[ARCH_PC] = position.address;
    theirs.registers[ARCH_SP] = position.sp;
    theirs.registers[ARCH_FP] = position.fp;
    enum unwinder_result result = unwinder_step(&theirs);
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
        frame.kind = rule_learn(at, module, &frame.rule);
        comparison->by_kind[frame.kind]++;
        bool has_rule =
            frame.kind != RULE_COMPLEX && frame.kind != RULE_SIGNAL && frame.kind != RULE_NO_FRAME;
        if (has_rule && !agrees_with_libunwind(at, &frame))
            comparison->differing_offset = at - module->bias;
    }
}

static struct comparison compare_module_of(const void *function, size_t stride)
{
    cr_assert_null(stack_capture_start());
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
    cr_assert_eq(rule_learn((uintptr_t)table + 1, &module, &rule), RULE_FROM_SP);
    cr_assert_eq(rule.cfa_offset, 16);
    unsigned seed = 1;
    size_t refused = 0;
    for (int round = 0; round < 100000; round++) {
        memcpy(table, sound, sizeof sound);
        for (int damage = 0; damage < 3; damage++)
            table[12 + rand_r(&seed) % (sizeof sound - 12)] = (uint8_t)rand_r(&seed);
        refused += rule_learn((uintptr_t)table + 1, &module, &rule) >= RULE_COMPLEX;
    }
    cr_assert_gt(refused, 50000);
}
