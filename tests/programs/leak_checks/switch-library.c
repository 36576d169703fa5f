/* Calls the function at a new stack pointer, and leaves nothing on that stack. The padding
 * keeps it apart from other code. */
__asm__(".text\n.skip 1024\n.globl jump_to_stack\n.type jump_to_stack, %function\njump_to_stack:\n"
#if defined(__x86_64__)
        "mov %rdi, %rsp\n push $0\n jmp *%rsi\n"
#else
        "mov sp, x0\n mov x30, xzr\n br x1\n"
#endif
);
