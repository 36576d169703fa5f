/* Allocates or burns CPU under the kind of stack that its argument names. */
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noinline))
#define KEEP_FRAME() __asm__ volatile("" ::: "memory")

static void *volatile kept;

FRAME void allocate(void)
{
    kept = malloc(1000);
    free(kept);
    KEEP_FRAME();
}

FRAME void recurse(int depth)
{
    if (depth)
        recurse(depth - 1);
    else
        allocate();
    KEEP_FRAME();
}

/* Every leaf has a stack of its own. */
FRAME void branch(int depth)
{
    if (depth == 0) {
        allocate();
    } else {
        branch(depth - 1);
        KEEP_FRAME();
        branch(depth - 1);
    }
    KEEP_FRAME();
}

/* The same without a call site that repeats. */
#define FORK(name, callee) \
    FRAME void name(void)  \
    {                      \
        callee();          \
        KEEP_FRAME();      \
        callee();          \
        KEEP_FRAME();      \
    }
#define FORK_2(name, callee) FORK(name##_0, callee) FORK(name, name##_0)
#define FORK_6(name, callee) \
    FORK_2(name##_a, callee) FORK_2(name##_b, name##_a) FORK_2(name, name##_b)
FORK_6(fork_6, allocate)
FORK_6(fork_12, fork_6)
FORK_6(fork_18, fork_12)

FRAME void allocate_last(void)
{
    kept = malloc(77);
    KEEP_FRAME();
}

/* Spends its time in PLT stubs and the vDSO. */
FRAME void read_clocks(int unused)
{
    (void)unused;
    struct timespec now;
    while (clock() < CLOCKS_PER_SEC / 2) {
        for (int i = 0; i < 10000; i++)
            clock_gettime(CLOCK_MONOTONIC, &now);
    }
}

FRAME int call_generated_code(void)
{
#if defined(__x86_64__)
    /* push rbp; mov rbp, rsp; call rdi; pop rbp; ret */
    static const uint8_t code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
#else
    /* stp x29, x30, [sp, #-16]!; mov x29, sp; blr x0; ldp x29, x30, [sp], #16; ret */
    static const uint32_t code[] = {0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0};
#endif
    char *page = mmap(NULL, sizeof code, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    memcpy(page, code, sizeof code);
    __builtin___clear_cache(page, page + sizeof code);
    if (mprotect(page, sizeof code, PROT_READ | PROT_EXEC))
        return 1;
    ((void (*)(void (*)(void)))page)(allocate);
    return munmap(page, sizeof code);
}

int main(int argc, char **argv)
{
    const char *shape = argc > 1 ? argv[1] : "";
    int result = 0;
    if (strcmp(shape, "deep") == 0) {
        recurse(100);
        recurse(2000);
    } else if (strcmp(shape, "recursive") == 0) {
        branch(18);
    } else if (strcmp(shape, "many") == 0) {
        fork_18();
        allocate_last();
    } else if (strcmp(shape, "too-many") == 0) {
        fork_18();
        fork_18();
        fork_18();
    } else if (strcmp(shape, "handler") == 0) {
        sigaction(SIGUSR1, &(struct sigaction){.sa_handler = read_clocks}, NULL);
        raise(SIGUSR1);
    } else {
        result = call_generated_code();
    }
    KEEP_FRAME();
    return result;
}
