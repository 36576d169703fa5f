/* Runs code that libc does not know of: a thread under another thread pointer, as emulators have,
 * and a thread from clone that shares this one's thread-local variables. */
#define _GNU_SOURCE
#include "host.h"
#include "thread_pointer.h"

#include <errno.h>
#include <sched.h>
#include <sys/mman.h>

enum { AREA_BYTES = 1 << 20, SPINS = 300000000 };

static __attribute__((no_stack_protector)) int spin(void *unused)
{
    for (long i = 0; i < SPINS; i++)
        __asm__ volatile("");
    return unused != NULL;
}

static void run_guest(void)
{
    if (!can_swap_thread_pointer())
        return;
    char *area = mmap(NULL, AREA_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(area != MAP_FAILED);
    void *own = swap_thread_pointer(area + AREA_BYTES / 2);
    spin(NULL);
    swap_thread_pointer(own);
}

static void run_twin(void)
{
    static char stack[AREA_BYTES];
    static volatile int id;
    int flags = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM |
                CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID;
    CHECK(clone(spin, stack + sizeof stack, flags, NULL, &id, NULL, &id) > 0);
    for (volatile int *shared = &errno, value = 0; id; value++) {
        *shared = value;
        free(malloc(value % 1000));
        CHECK(*shared == value);
    }
}

int main(void)
{
    run_guest();
    run_twin();
    return 0;
}
