/* Burns CPU on a fiber whose stack has less room left than a signal frame takes, as goroutines do,
 * on the main thread and on another. With no handler of its own it must not overflow. */
#include "host.h"

#include <pthread.h>
#include <sys/mman.h>
#include <ucontext.h>

enum { STACK = 768 };

static void fiber(void)
{
    burn_ms(80);
}

static void *run_fiber(void *unused)
{
    size_t page = sysconf(_SC_PAGESIZE);
    char *guard = mmap(NULL, 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(mprotect(guard + page, page, PROT_READ | PROT_WRITE) == 0);
    ucontext_t here, there;
    getcontext(&there);
    there.uc_stack = (stack_t){.ss_sp = guard + page, .ss_size = STACK};
    there.uc_link = &here;
    makecontext(&there, fiber, 0);
    CHECK(swapcontext(&here, &there) == 0);
    return unused;
}

int main(void)
{
    pthread_t thread;
    burn_ms(1); /* keeps lazy binding off the small stack */
    run_fiber(NULL);
    CHECK(pthread_create(&thread, NULL, run_fiber, NULL) == 0);
    return pthread_join(thread, NULL);
}
