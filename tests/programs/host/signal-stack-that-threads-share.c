/* As in Varnish, all threads have the same signal stack, which is meant for one fatal signal. A
 * daemon's first thread has had it since before its fork. Nothing else may be written there. */
#include "host.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

static char shared[1 << 17];

static void share_stack(void)
{
    CHECK(sigaltstack(&(stack_t){.ss_sp = shared, .ss_size = sizeof shared}, NULL) == 0);
}

static pthread_barrier_t both_have_it;

static void *worker(void *unused)
{
    share_stack();
    pthread_barrier_wait(&both_have_it);
    work_ms(60);
    return unused;
}

int main(void)
{
    share_stack();
    int status = 0;
    if (fork())
        return wait(&status) < 0 || status;
    pthread_t thread;
    pthread_barrier_init(&both_have_it, NULL, 2);
    CHECK(pthread_create(&thread, NULL, worker, NULL) == 0);
    pthread_barrier_wait(&both_have_it);
    memset(shared, 0, sizeof shared);
    work_ms(60);
    pthread_join(thread, NULL);
    CHECK(!shared[0] && !memcmp(shared, shared + 1, sizeof shared - 1));
    return 0;
}
