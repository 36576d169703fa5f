/* Small fiber stacks, each between guard pages, take the place of a large one. The unwind table of
 * the function that switches to them knows nothing of that, and so leads off their top. */
#include <stdlib.h>
#include <sys/mman.h>

enum { GUARD_BYTES = 64 << 10, SMALL_BYTES = 64 << 10, LARGE_BYTES = 512 << 10 };

#define KEEP(value) __asm__ volatile("" ::"r"(value) : "memory")

void run_on(void (*function)(void), char *top);
#ifdef __x86_64__
__asm__(".text; run_on: .cfi_startproc; push %rbx; .cfi_def_cfa_offset 16; mov %rsp, %rbx;"
        "mov %rsi, %rsp; call *%rdi; mov %rbx, %rsp; pop %rbx; ret; .cfi_endproc");
#else
__asm__(".text; run_on: .cfi_startproc; stp x19, x30, [sp, -16]!; .cfi_def_cfa_offset 16;"
        ".cfi_offset 30, -8; mov x19, sp; mov sp, x1; blr x0; mov sp, x19;"
        "ldp x19, x30, [sp], 16; ret; .cfi_endproc");
#endif

static __attribute__((noinline)) void allocate(void)
{
    void *block = malloc(24);
    KEEP(block);
    free(block);
    KEEP(0);
}

static __attribute__((noinline)) void recurse(int left)
{
    char room[1000];
    KEEP(room);
    allocate();
    if (left)
        recurse(left - 1);
    KEEP(0);
}

static void go_deep(void)
{
    recurse(450);
}

static __attribute__((noinline)) void run_fibers(char *start)
{
    mprotect(start + LARGE_BYTES, GUARD_BYTES, PROT_NONE);
    run_on(go_deep, start + LARGE_BYTES);
    for (char *top = start + LARGE_BYTES / 2; top > start; top -= SMALL_BYTES + GUARD_BYTES) {
        mprotect(top, GUARD_BYTES, PROT_NONE);
        run_on(allocate, top);
    }
    mprotect(start, LARGE_BYTES + GUARD_BYTES, PROT_READ | PROT_WRITE);
}

int main(void)
{
    run_fibers(mmap(NULL, LARGE_BYTES + GUARD_BYTES, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    /* Once more within the thread's own stack, which a first call makes known. */
    char pool[LARGE_BYTES + 2 * GUARD_BYTES];
    allocate();
    run_fibers(pool + (GUARD_BYTES - (size_t)pool % GUARD_BYTES));
    return 0;
}
