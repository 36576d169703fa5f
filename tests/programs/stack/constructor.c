/* A library whose constructor allocates under a frame that only libunwind can cross. */
#include <stdlib.h>

static void *volatile block;

static __attribute__((noinline)) void allocate(void)
{
    __asm__ volatile(".cfi_escape 0x16, 0, 1, 0x30" ::: "memory"); /* DW_CFA_val_expression */
    block = malloc(777);
}

__attribute__((constructor)) static void construct(void)
{
    allocate();
    __asm__ volatile("");
}
