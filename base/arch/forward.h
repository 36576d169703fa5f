/* Wrappers for functions that act on their caller's address, and so must be jumped to. */
#pragma once

/* Exports `name`, a function of two word-sized arguments. It passes them to `prepare`, a hidden
 * function, and then goes on to the function which that returns, as if that had been called. */
#if defined(__x86_64__)
#define ARCH_FORWARD_BODY(prepare) \
    "    endbr64\n"                \
    "    sub $24, %rsp\n"          \
    "    .cfi_def_cfa_offset 32\n" \
    "    mov %rdi, (%rsp)\n"       \
    "    mov %rsi, 8(%rsp)\n"      \
    "    call " prepare "\n"       \
    "    mov (%rsp), %rdi\n"       \
    "    mov 8(%rsp), %rsi\n"      \
    "    add $24, %rsp\n"          \
    "    .cfi_def_cfa_offset 8\n"  \
    "    jmp *%rax\n"
#else
#define ARCH_FORWARD_BODY(prepare)   \
    "    hint 34\n" /* bti c */      \
    "    stp x29, x30, [sp, -32]!\n" \
    "    .cfi_def_cfa_offset 32\n"   \
    "    .cfi_offset x29, -32\n"     \
    "    .cfi_offset x30, -24\n"     \
    "    stp x0, x1, [sp, 16]\n"     \
    "    bl " prepare "\n"           \
    "    mov x16, x0\n"              \
    "    ldp x0, x1, [sp, 16]\n"     \
    "    ldp x29, x30, [sp], 32\n"   \
    "    .cfi_restore x29\n"         \
    "    .cfi_restore x30\n"         \
    "    .cfi_def_cfa_offset 0\n"    \
    "    br x16\n"
#endif

/* clang-format off */
#define ARCH_EXPORT_FORWARDER(name, prepare)   \
    __asm__(".pushsection .text\n"             \
            ".p2align 4\n"                     \
            ".globl " #name "\n"               \
            ".type " #name ", %function\n"     \
            #name ":\n"                        \
            "    .cfi_startproc\n"             \
            ARCH_FORWARD_BODY(#prepare)        \
            "    .cfi_endproc\n"               \
            ".size " #name ", . - " #name "\n" \
            ".popsection\n")
/* clang-format on */
