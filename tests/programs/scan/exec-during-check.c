/* Execs as soon as another thread's check has started its helper process. The new program must end.
 */
#define _GNU_SOURCE
#include "../leak_checks/api.h"

#include <fcntl.h>
#include <sys/wait.h>

static volatile int checker;

static void *check_for_ever(void *unused)
{
    checker = gettid();
    for (;; usleep(200))
        leaked_blocks();
    return unused;
}

static void check_and_exec(void)
{
    start_thread(check_for_ever, NULL);
    wait_until(&checker, 1);
    char path[64], byte;
    sprintf(path, "/proc/self/task/%d/children", checker);
    int children = open(path, O_RDONLY | O_CLOEXEC);
    for (int i = 0; i < 400 && pread(children, &byte, 1, 0) < 1; i++)
        usleep(1);
    execle("/bin/sh", "sh", "-c", "exit 7", NULL, (char *[]){NULL});
    _exit(1);
}

int main(void)
{
    for (int round = 0; round < 30; round++) {
        if (!fork())
            check_and_exec();
        int status = 0;
        REQUIRE(wait(&status) > 0 && WIFEXITED(status) && WEXITSTATUS(status) == 7);
    }
    return 0;
}
