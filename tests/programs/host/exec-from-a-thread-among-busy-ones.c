/* Threads start, work and fail to exec side by side, until one that is not the main one succeeds.
 */
#include "host.h"

#include <errno.h>
#include <pthread.h>

static char *program;

static void *work_briefly(void *unused)
{
    work_ms(1);
    return unused;
}

static void *start_threads(void *unused)
{
    /* The kernel refuses new threads during an exec. */
    for (pthread_t thread;;) {
        if (!pthread_create(&thread, NULL, work_briefly, NULL))
            pthread_join(thread, NULL);
    }
    return unused;
}

static void *exec_soon(void *generation)
{
    for (int i = 0; i < 2; i++) {
        work_ms(5);
        CHECK(execl("/dev/null", "none", NULL) < 0 && errno == EACCES);
    }
    execl(program, program, (char *)generation + 1, NULL);
    CHECK(!"exec");
    return NULL;
}

int main(int argc, char **argv)
{
    char *generations = argc > 1 ? argv[1] : "xxx";
    pthread_t thread;
    program = argv[0];
    if (!generations[0])
        return 0;
    pthread_create(&thread, NULL, start_threads, NULL);
    pthread_create(&thread, NULL, exec_soon, generations);
    pthread_create(&thread, NULL, exec_soon, generations);
    for (;;)
        work_ms(1);
}
