/* Threads use one signal stack strictly in turn, and the first has a local variable for one. Both
 * are sound, so a fiber with no room for a signal frame must still be safe. */
#include "host.h"

#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

enum { STACK_BYTES = 1 << 16, FIBER_BYTES = 1024 };

static void *use_stack(void *stack)
{
    CHECK(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = STACK_BYTES}, NULL) == 0);
    return NULL;
}

static void spin(void)
{
    for (volatile long i = 0; i < 100000000; i++) {
    }
}

int main(void)
{
    static char pooled[STACK_BYTES];
    char local[STACK_BYTES];
    use_stack(local);
    for (int i = 0; i < 1000; i++) {
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, use_stack, pooled) == 0);
        pthread_join(thread, NULL);
    }
    size_t page = sysconf(_SC_PAGESIZE);
    char *guard = mmap(NULL, 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(mprotect(guard + page, page, PROT_READ | PROT_WRITE) == 0);
    static ucontext_t fiber, back;
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = guard + page, .ss_size = FIBER_BYTES};
    fiber.uc_link = &back;
    makecontext(&fiber, spin, 0);
    swapcontext(&back, &fiber);
    return sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
}
