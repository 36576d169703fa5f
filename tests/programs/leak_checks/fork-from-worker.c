/* A thread forks. The child stores new blocks in frames of the threads that vanished: main, and
 * the one that started it. */
#include "../leaks/case.h"

#include <sys/wait.h>

static void *volatile *volatile in_main;

static void *forker(void *in_starter)
{
    if (fork() == 0) {
        *in_main = malloc(100);
        *(void *volatile *)in_starter = malloc(200);
        scrub();
        exit(0);
    }
    wait(NULL);
    return NULL;
}

static void *starter(void *unused)
{
    void *slot = NULL;
    pthread_join(start_thread(forker, &slot), NULL);
    return NULL;
}

int main(void)
{
    void *volatile slot = NULL;
    in_main = &slot;
    pthread_join(start_thread(starter, NULL), NULL);
    in_main = NULL;
    return 0;
}
