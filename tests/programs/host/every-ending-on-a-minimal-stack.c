/* Children fork from, and end on, a thread with the smallest stack, each in its own way. */
#include "host.h"

#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>

enum ending { EXIT, ABRUPT_EXIT, EXEC, SIGNAL, LAST_THREAD, ENDINGS };

static void end(enum ending ending)
{
    work_ms(15);
    if (ending == EXIT)
        exit(0);
    if (ending == ABRUPT_EXIT)
        _exit(0);
    if (ending == EXEC)
        execl("/proc/thread-self/exe", "again", "again", NULL);
    if (ending == SIGNAL)
        raise(SIGTERM);
}

static void *fork_each(void *unused)
{
    for (enum ending ending = 0; ending < ENDINGS; ending++) {
        int status;
        if (fork() == 0) {
            end(ending);
            return unused;
        }
        CHECK(wait(&status) > 0 && status == (ending == SIGNAL ? SIGTERM : 0));
    }
    CHECK(wait(NULL) < 0);
    exit(0);
}

int main(int argc, char **argv)
{
    pthread_attr_t attributes;
    pthread_t thread;
    if (argc > 1)
        return !argv[1];
    signal(SIGTERM, SIG_DFL);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN);
    CHECK(pthread_create(&thread, &attributes, fork_each, NULL) == 0);
    pthread_exit(NULL);
}
