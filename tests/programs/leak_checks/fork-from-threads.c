/* A thread holds blocks on its stack and in a key when main forks. The child loses 500 bytes. */
#include "../leaks/case.h"

#include <sys/wait.h>

static volatile int ready;

static void *worker(void *unused)
{
    pthread_key_t key;
    pthread_key_create(&key, NULL);
    pthread_setspecific(key, calloc(1, 200));
    void *volatile on_stack = malloc(100);
    ready = on_stack != NULL;
    sleep_for_ever();
}

NOINLINE void leak_in_child(void)
{
    lose(malloc(500));
}

int main(void)
{
    start_thread(worker, NULL);
    wait_until(&ready, 1);
    if (fork() == 0) {
        leak_in_child();
        scrub();
        exit(0);
    }
    wait(NULL);
    return 0;
}
