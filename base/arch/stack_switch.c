#include "base/arch/stack_switch.h"

#include "base/compiler.h"
#include "base/numbers.h"

/* The frame pointer keeps the old stack, so that debuggers can unwind through the switch. */
__asm__(".pushsection .text\n"
        ".globl arch_call_on_stack\n"
        ".hidden arch_call_on_stack\n"
        ".type arch_call_on_stack, %function\n"
        ".p2align 4\n"
        "arch_call_on_stack:\n"
        ".cfi_startproc\n"
#if defined(__x86_64__)
        "push %rbp\n"
        ".cfi_def_cfa_offset 16\n"
        ".cfi_offset %rbp, -16\n"
        "mov %rsp, %rbp\n"
        ".cfi_def_cfa_register %rbp\n"
        "mov %rsp, -8(%rdx)\n"
        "lea -16(%rdx), %rsp\n"
        "call *%rsi\n"
        "leave\n"
        ".cfi_def_cfa %rsp, 8\n"
        "ret\n"
#else
        "stp x29, x30, [sp, #-16]!\n"
        ".cfi_def_cfa_offset 16\n"
        ".cfi_offset x29, -16\n"
        ".cfi_offset x30, -8\n"
        "mov x29, sp\n"
        ".cfi_def_cfa_register x29\n"
        "stur x29, [x2, #-8]\n"
        "sub sp, x2, #16\n"
        "blr x1\n"
        "mov sp, x29\n"
        "ldp x29, x30, [sp], #16\n"
        ".cfi_def_cfa sp, 0\n"
        ".cfi_restore x29\n"
        ".cfi_restore x30\n"
        "ret\n"
#endif
        ".cfi_endproc\n"
        ".size arch_call_on_stack, . - arch_call_on_stack\n"
        ".popsection\n");

#if defined(__x86_64__)

/* A REX prefix, an opcode and a ModRM byte. */
bool arch_code_may_switch_stacks(const uint8_t *code, size_t bytes)
{
    enum { FORM_BYTES = 3, FROM_FRAME_POINTER = 0x4889ec };
    static const struct {
        uint32_t mask, value;
    } forms[] = {
        {0xfbffc7, 0x4889c4}, /* mov register, %rsp */
        {0xfcff38, 0x488b20}, /* mov memory, %rsp */
        {0xfcff38, 0x488720}, /* xchg %rsp, anything */
        {0xfbffc7, 0x4887c4}, /* xchg register, %rsp */
    };
    for (size_t at = 0; at + FORM_BYTES <= bytes; at++) {
        uint32_t found = code[at] << 16 | code[at + 1] << 8 | code[at + 2];
        for (size_t i = 0; found != FROM_FRAME_POINTER && i < COUNT_OF(forms); i++) {
            if ((found & forms[i].mask) == forms[i].value)
                return true;
        }
    }
    return false;
}

#else

bool arch_code_may_switch_stacks(const uint8_t *code, size_t bytes)
{
    static const uint32_t move_to_sp = 0x9100001f, source = 0x3e0, from_frame_pointer = 0x910003bf;
    const uint32_t *end = (const uint32_t *)align_down((uintptr_t)code + bytes, sizeof *end);
    for (const uint32_t *at = (const uint32_t *)align_up((uintptr_t)code, sizeof *at); at < end;
         at++) {
        if ((*at & ~source) == move_to_sp && *at != from_frame_pointer)
            return true;
    }
    return false;
}

#endif
