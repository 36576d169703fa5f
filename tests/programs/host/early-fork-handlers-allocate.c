/* Fork handlers that were registered before any library's allocate at every size, while a thread
 * that has never allocated forks and another allocates. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static atomic_int stop;

static void use_heap(void)
{
    for (size_t size = 8; size < 8 << 20; size *= 3) {
        char *volatile block = malloc(size);
        block[size - 1] = 1;
        free(block);
    }
}

static void register_handlers(void)
{
    pthread_atfork(use_heap, use_heap, use_heap);
}
__attribute__((section(".preinit_array"), used)) static void (*early)(void) = register_handlers;

static void *churn(void *unused)
{
    while (!stop)
        use_heap();
    return unused;
}

static void *fork_once(void *status)
{
    pid_t child = fork();
    if (child == 0) {
        alarm(20);
        use_heap();
        _exit(0);
    }
    waitpid(child, status, 0);
    return NULL;
}

int main(void)
{
    pthread_t churner, forker;
    pthread_create(&churner, NULL, churn, NULL);
    for (int round = 0; round < 20; round++) {
        int status = -1;
        pthread_create(&forker, NULL, fork_once, &status);
        pthread_join(forker, NULL);
        if (status)
            return printf("a child was stuck or died, status %#x\n", status), 1;
    }
    stop = 1;
    pthread_join(churner, NULL);
    return 0;
}
