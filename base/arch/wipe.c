#include "base/arch/wipe.h"

/* WIPED_BYTES is the depth to which the allocator and the observer save registers that hold the
 * address. On aarch64 there are more of them, and they lie at the far end of each frame. */
#if defined(__x86_64__)
#define WIPED_BYTES "512"
#define DEEPLY_WIPED_BYTES "1024"
#define WIPE_BODY(bytes)             \
    "endbr64\n"                      \
    "mov %rdi, %rax\n"               \
    ".irp r, cx, dx, si, di\n"       \
    "xor %e\\r, %e\\r\n"             \
    ".endr\n"                        \
    ".irp r, 8, 9, 10, 11\n"         \
    "xor %r\\r\\()d, %r\\r\\()d\n"   \
    ".endr\n"                        \
    "pxor %xmm0, %xmm0\n"            \
    ".set .Lwiped, 0\n"              \
    ".rept " bytes " / 16\n"         \
    ".set .Lwiped, .Lwiped + 16\n"   \
    "movups %xmm0, -.Lwiped(%rsp)\n" \
    ".endr\n"
#else
#define WIPED_BYTES "800"
#define DEEPLY_WIPED_BYTES "1024" /* as far as stp reaches */
#define WIPE_BODY(bytes)                                                  \
    "hint #34\n" /* bti c */                                              \
    ".irp r, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17\n" \
    "mov x\\r, xzr\n"                                                     \
    ".endr\n"                                                             \
    "movi v0.2d, 0\n"                                                     \
    ".set .Lwiped, 0\n"                                                   \
    ".rept " bytes " / 32\n"                                              \
    ".set .Lwiped, .Lwiped + 32\n"                                        \
    "stp q0, q0, [sp, -.Lwiped]\n"                                        \
    ".endr\n"
#endif

#define DEFINE_WIPE(name, bytes)                                                 \
    __asm__(".pushsection .text\n"                                               \
            ".p2align 4\n"                                                       \
            ".globl " name "\n"                                                  \
            ".hidden " name "\n"                                                 \
            ".type " name ", %function\n" name ":\n"                             \
            ".cfi_startproc\n" WIPE_BODY(bytes) "ret\n"                          \
                                                ".cfi_endproc\n"                 \
                                                ".size " name ", . - " name "\n" \
                                                ".popsection\n")

DEFINE_WIPE("arch_wipe_traces", WIPED_BYTES);
DEFINE_WIPE("arch_wipe_deep_traces", DEEPLY_WIPED_BYTES);
