/* Moves a signal's frame from the signal stack to the interrupted one, where the kernel would have
 * put it without SA_ONSTACK, and goes on there. */
#pragma once

#include "base/compiler.h"

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

/* For the first C function of a handler: qemu 7.2 enters it with the stack out of alignment. */
#if defined(__x86_64__)
#define ARCH_ALIGNS_STACK __attribute__((force_align_arg_pointer))
#else
#define ARCH_ALIGNS_STACK
#endif

/* The handler to go on with, or NULL to return. `shift` is 0, or from arch_signal_frame_copy. */
struct arch_signal_next {
    void *handler;
    uintptr_t shift;
};

/* Defines a handler for SA_SIGINFO. It calls `chooser` with its three arguments and the address of
 * the frame, and jumps as that says, so it leaves nothing of its own on either stack. */
#define ARCH_SIGNAL_ENTRY(name, chooser)                                                       \
    HIDDEN __typeof__(chooser) name##_chooser __attribute__((alias(#chooser), used));          \
    HIDDEN void name(int number, siginfo_t *info, void *context);                              \
    __asm__(".pushsection .text\n.balign 16\n.hidden " #name "\n.globl " #name "\n"            \
            ".type " #name ", %function\n" #name ":\n.cfi_startproc\n" ARCH_SIGNAL_ENTRY_CODE( \
                #name "_chooser") ".cfi_endproc\n.size " #name ", . - " #name "\n.popsection\n")

/* clang-format off */
#if defined(__x86_64__)
#define ARCH_SIGNAL_ENTRY_CODE(chooser)                                                   \
    "endbr64\n"                                                                           \
    "mov %rsp, %rcx\n"                                                                    \
    "push %rdi\n .cfi_adjust_cfa_offset 8\n"                                              \
    "push %rsi\n .cfi_adjust_cfa_offset 8\n"                                              \
    "push %rdx\n .cfi_adjust_cfa_offset 8\n"                                              \
    "call " chooser "\n"                                                                  \
    "mov %rax, %r11\n mov %rdx, %rcx\n"                                                   \
    "pop %rdx\n .cfi_adjust_cfa_offset -8\n"                                              \
    "pop %rsi\n .cfi_adjust_cfa_offset -8\n"                                              \
    "pop %rdi\n .cfi_adjust_cfa_offset -8\n"                                              \
    "test %r11, %r11\n jz 1f\n"                                                           \
    "add %rcx, %rsi\n add %rcx, %rdx\n add %rcx, %rsp\n"                                  \
    "xor %eax, %eax\n jmp *%r11\n"                                                        \
    "1: ret\n"
#else
#define ARCH_SIGNAL_ENTRY_CODE(chooser)                                                   \
    "hint #34\n" /* bti c */                                                              \
    "mov x3, sp\n"                                                                        \
    "stp x29, x30, [sp, #-48]!\n"                                                         \
    ".cfi_def_cfa_offset 48\n .cfi_offset x29, -48\n .cfi_offset x30, -40\n"              \
    "stp x0, x1, [sp, #16]\n str x2, [sp, #32]\n"                                         \
    "bl " chooser "\n"                                                                    \
    "mov x16, x0\n mov x9, x1\n"                                                          \
    "ldp x0, x1, [sp, #16]\n ldr x2, [sp, #32]\n ldp x29, x30, [sp], #48\n"               \
    ".cfi_def_cfa_offset 0\n .cfi_restore x29\n .cfi_restore x30\n"                       \
    "cbz x16, 1f\n"                                                                       \
    "add x1, x1, x9\n add x2, x2, x9\n add x29, x29, x9\n add sp, sp, x9\n"               \
    "br x16\n"                                                                            \
    "1: ret\n"
#endif
/* clang-format on */

/* False if another handler has called this one, and not the kernel. Then nothing may be moved. */
bool arch_signal_frame_has(uintptr_t frame, const void *context);

/* Returns how far it has moved: 0 unless the signal has just taken the thread to its signal stack.
 */
uintptr_t arch_signal_frame_copy(uintptr_t frame);
