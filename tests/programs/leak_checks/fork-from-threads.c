/* A thread holds blocks on its stack, in a key and in a register when main forks. The child loses
 * 512 bytes, and does the same again. Arguments: how many generations, and how many blocks a child
 * allocates and frees first. */
#include "sleep.h"

#include <sys/wait.h>

static volatile int ready;

static void *worker(void *unused)
{
    pthread_key_t key;
    pthread_key_create(&key, NULL);
    pthread_setspecific(key, calloc(1, 200));
    void *volatile on_stack = malloc(100);
    int locked = locked_descriptor();
    uintptr_t in_register = hidden_alloc(512);
    scrub();
    in_register = ~in_register;
    __asm__ volatile("" : "+r"(in_register));
    ready += on_stack != NULL;
    for (;;) {
        flock(locked, LOCK_EX);
        __asm__ volatile("" : "+r"(in_register));
    }
    return NULL;
}

NOINLINE void leak_in_child(void)
{
    lose(malloc(512));
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 3);
    for (int generation = 1; generation <= atoi(argv[1]); generation++) {
        start_thread(worker, NULL);
        wait_until(&ready, generation);
        if (fork() != 0)
            break;
        for (int left = atoi(argv[2]); left > 0; left--)
            free(sink = malloc(16));
        leak_in_child();
        scrub(); /* the next thread starts with these registers */
    }
    wait(NULL);
    scrub();
    return 0;
}
