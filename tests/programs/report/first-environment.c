/* As Go does, it runs a child past libc's wrappers, with the environment that the kernel gave. */
#define _GNU_SOURCE
#include "../host/host.h"
#include "base/arch/arch.h"

#include <sys/syscall.h>
#include <sys/wait.h>

int main(int argc, char **argv)
{
    burn_ms(30);
    if (argc > 1)
        return 0;
    char *words[] = {argv[0], "child", NULL};
    if (!arch_syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0, 0))
        _exit((int)arch_syscall(SYS_execve, (long)argv[0], (long)words, (long)(argv + argc + 1), 0,
                                0, 0));
    int status = 0;
    return wait(&status) < 0 || status;
}
