/* clones HOW: makes a child past fork. The child works, leaks 77 bytes, and ends. */
#define _GNU_SOURCE
#include "../host/host.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum { PAGE = 4096, TINY_STACK = 2 * PAGE, UNAVAILABLE = 77 };

static void *volatile sink;
static __thread void *volatile kept;

static __attribute__((noinline)) int work_in_child(void *unused)
{
    kept = malloc(55);
    sink = malloc(77);
    sink = unused;
    burn_ms(200);
    return sink != NULL;
}

static void *wait_for_good(void *unused)
{
    pause();
    return unused;
}

static long clone_on_tiny_stack(void)
{
    char *guard = mmap(NULL, PAGE + TINY_STACK, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(mprotect(guard + PAGE, TINY_STACK, PROT_READ | PROT_WRITE) == 0);
    return clone(work_in_child, guard + PAGE + TINY_STACK, SIGCHLD, NULL);
}

int main(int argc, char **argv)
{
    const char *how = argv[argc - 1];
    long flags = SIGCHLD | (!strcmp(how, "container") ? CLONE_NEWPID | CLONE_NEWNS : 0) |
                 (!strcmp(how, "shared-files") ? CLONE_FILES : 0);
    if (!strcmp(how, "threaded"))
        pthread_create(&(pthread_t){0}, NULL, wait_for_good, NULL);
    long child =
        !strcmp(how, "tiny") ? clone_on_tiny_stack() : syscall(SYS_clone, flags, 0, 0, 0, 0);
    if (child == 0)
        exit(work_in_child(NULL));
    int status;
    if (child < 0)
        return UNAVAILABLE;
    CHECK(wait(&status) > 0 && WIFEXITED(status));
    return WEXITSTATUS(status);
}
