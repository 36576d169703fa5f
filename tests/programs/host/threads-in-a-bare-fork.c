/* The child of a fork that runs no handlers starts a thread, which sleeps, works and execs. */
#define _GNU_SOURCE
#include "host.h"

#include <pthread.h>
#include <sys/wait.h>

static void *sleep_and_exec(void *program)
{
    CHECK(usleep(50000) == 0);
    burn_ms(20);
    execle(program, program, "again", NULL, (char *[]){NULL});
    return NULL;
}

static void *do_nothing(void *unused)
{
    return unused;
}

int main(int argc, char **argv)
{
    if (argc > 1)
        return 0;
    /* Once the process has had a thread, the child of a _Fork has no profile. */
    pthread_t earlier;
    CHECK(pthread_create(&earlier, NULL, do_nothing, NULL) == 0 &&
          pthread_join(earlier, NULL) == 0);
    if (_Fork() == 0) {
        pthread_t thread;
        pthread_create(&thread, NULL, sleep_and_exec, argv[0]);
        pthread_join(thread, NULL);
        _exit(1);
    }
    int status;
    CHECK(wait(&status) > 0 && status == 0);
    return 0;
}
