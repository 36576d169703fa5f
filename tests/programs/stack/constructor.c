/* A library whose constructor allocates under a frame that no quick rule can cross. */
#include <stdlib.h>

#if defined(__x86_64__)
#define SP "7"
#else
#define SP "31"
#endif

static void *volatile block;

static __attribute__((noinline)) void allocate(void)
{
    __asm__ volatile(".cfi_escape 0x16, " SP ", 1, 0x96" ::: "memory"); /* DW_CFA_val_expression */
    block = malloc(777);
}

__attribute__((constructor)) static void construct(void)
{
    allocate();
    __asm__ volatile("");
}
