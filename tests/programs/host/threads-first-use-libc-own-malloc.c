/* libc sets its malloc up at the first call, without a lock, and gives that caller the arena at the
 * break. Threads that a stalled fork turns away may come there together, so it must have been set
 * up before the first thread, as it is without the library. */
#include "host.h"

#include <pthread.h>

void *__libc_malloc(size_t bytes); /* NOLINT(bugprone-reserved-identifier) */
void __libc_free(void *block);     /* NOLINT(bugprone-reserved-identifier) */

static void *allocate(void *unused)
{
    char *old_break = sbrk(0), *block = __libc_malloc(100);
    CHECK(block && sbrk(0) == old_break);
    __libc_free(block);
    return unused;
}

int main(void)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, allocate, NULL) == 0 && pthread_join(thread, NULL) == 0);
    work_ms(10);
    return 0;
}
