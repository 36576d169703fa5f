/* Runs generated code whose unwind rules it registers and withdraws over and over, and
 * unwinds through it. libgcc holds a lock meanwhile, which a sample must not need. */
#include "host.h"

#include <execinfo.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

void __register_frame(void *frames);
void __deregister_frame(void *frames);

#ifdef __x86_64__
static const unsigned char code[] = {
    0x48, 0x83, 0xec, 0x18, /* sub rsp, 24 */
    0x48, 0xff, 0xce,       /* spin: dec rsi */
    0x75, 0xfb,             /* jnz spin */
    0xff, 0xd7,             /* call rdi */
    0x48, 0x83, 0xc4, 0x18, /* add rsp, 24 */
    0xc3,                   /* ret */
};
/* Version 1, no augmentation; the CFA is rsp + 8, and the return address lies below it. */
#define COMMON_RULES 1, 0, 1, 0x78, 16, 0x0c, 7, 8, 0x90, 1
/* After 4 bytes the CFA is rsp + 32, and after 11 more rsp + 8. */
#define RULES 0x44, 0x0e, 32, 0x4b, 0x0e, 8
#else
static const uint32_t code[] = {
    0xf81e0ffe, /* str x30, [sp, -32]! */
    0xf1000421, /* spin: subs x1, x1, 1 */
    0x54ffffe1, /* b.ne spin */
    0xd63f0000, /* blr x0 */
    0xf84207fe, /* ldr x30, [sp], 32 */
    0xd65f03c0, /* ret */
};
/* Version 1, no augmentation; the CFA is sp, and the return address is in x30. */
#define COMMON_RULES 1, 0, 1, 0x78, 30, 0x0c, 31, 0
/* After 4 bytes the CFA is sp + 32 and x30 lies at sp. */
#define RULES 0x44, 0x0e, 32, 0x9e, 4
#endif

/* clang-format off */
static struct {
    unsigned char common[24];
    uint32_t length, back_to_common;
    uint64_t start, bytes;
    unsigned char rules[8];
    uint32_t end;
} frames = {
    .common = {20, 0, 0, 0, 0, 0, 0, 0, COMMON_RULES},
    .length = 28, .back_to_common = 28, .bytes = sizeof code,
    .rules = {RULES},
};
/* clang-format on */

static void callback(void)
{
    enum { TO_GENERATED_CODE = 2 };
    void *pcs[16];
    CHECK(backtrace(pcs, 16) > TO_GENERATED_CODE);
    void *volatile block = malloc(50000);
    free(block);
}

int main(void)
{
    while (thread_cpu_us() < 200000) {
        char *area = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        memcpy(area, code, sizeof code);
        __builtin___clear_cache(area, area + sizeof code);
        CHECK(mprotect(area, 4096, PROT_READ | PROT_EXEC) == 0);
        frames.start = (uintptr_t)area;
        __register_frame(&frames);
        ((void (*)(void (*)(void), long))area)(callback, 50000);
        __deregister_frame(&frames);
        munmap(area, 4096);
    }
    return 0;
}
