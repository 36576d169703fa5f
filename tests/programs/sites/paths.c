/* Threads lose blocks at the ends of random paths. A block's size, less 1, spells its five
 * innermost callers in base 4, the innermost first. So the extreme sizes under a site cover all
 * between. */
#include <alloca.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>

enum { THREADS = 4, BLOCKS = 9000, SPELT = 5, MOST_STEPS = 8, DEPTHS = 4000 };
enum { LATE_BYTES = 2000, LATE_BLOCKS = 100 };

typedef void step(unsigned path, int left, unsigned spelt);
static step *const steps[4];
static __thread unsigned seed;

#define SEPARATE __attribute__((noinline))
#define KEEP(value) __asm__ volatile("" ::"r"(value) : "memory")

static SEPARATE void lose(unsigned spelt)
{
    KEEP(malloc(spelt + 1));
}

#define GO_ON(kind)                                  \
    spelt = spelt >> 2 | (kind) << 2 * (SPELT - 1);  \
    if (left)                                        \
        steps[path & 3](path >> 2, left - 1, spelt); \
    else                                             \
        lose(spelt);                                 \
    KEEP(0)

static SEPARATE void plain(unsigned path, int left, unsigned spelt)
{
    GO_ON(0);
}

/* Its frame is as large as plain's, so the stack pointer does not tell them apart. */
static SEPARATE void twin(unsigned path, int left, unsigned spelt)
{
    GO_ON(1);
}

/* What it leaves unwritten holds the return addresses of earlier paths. */
static SEPARATE void varying(unsigned path, int left, unsigned spelt)
{
    KEEP(alloca(rand_r(&seed) % 4 * 16));
    GO_ON(2);
}

static SEPARATE void realigned(unsigned path, int left, unsigned spelt)
{
    _Alignas(64) char line[64];
    KEEP(line);
    KEEP(alloca(rand_r(&seed) % 2 * 16));
    GO_ON(3);
}

static step *const steps[4] = {plain, twin, varying, realigned};

static SEPARATE void take_a_path(void)
{
    unsigned path = rand_r(&seed);
    steps[path & 3](path >> 2, SPELT + rand_r(&seed) % (MOST_STEPS - SPELT), 0);
    KEEP(0);
}

static SEPARATE void at_any_depth(void (*function)(void))
{
    KEEP(alloca((size_t)(rand_r(&seed) % DEPTHS) * 16));
    function();
    KEEP(0);
}

static SEPARATE void lose_late(void)
{
    KEEP(malloc(LATE_BYTES));
}

static SEPARATE void call_late(void)
{
    lose_late();
    KEEP(0);
}

/* A site that such a caller cuts short must not stand for those of other callers. */
void call_without_tables(void (*function)(void));
#ifdef __x86_64__
__asm__(".text; call_without_tables: push %rax; call *%rdi; pop %rax; ret");
#else
__asm__(".text; call_without_tables: str x30, [sp, -16]!; blr x0; ldr x30, [sp], 16; ret");
#endif

static SEPARATE void call_late_without_tables(void)
{
    KEEP(alloca(DEPTHS * 8 + rand_r(&seed) % 2));
    call_without_tables(call_late);
    KEEP(0);
}

static void *work(void *number)
{
    seed = (uintptr_t)number;
    for (int i = 0; i < BLOCKS; i++) {
        if (i < BLOCKS / 3)
            take_a_path();
        else
            at_any_depth(take_a_path);
    }
    call_late_without_tables();
    for (int i = 0; i < LATE_BLOCKS; i++)
        at_any_depth(call_late);
    return NULL;
}

int main(void)
{
    pthread_t threads[THREADS];
    for (uintptr_t i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work, (void *)i);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
