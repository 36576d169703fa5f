/* Runs a command for which ptrace fails ("refuse") or is fatal ("kill"), as in a sandbox. */
#define _GNU_SOURCE
#include "../cpu/sandbox.h"
#include "../leaks/case.h"

#include <errno.h>

int main(int argc, char **argv)
{
    REQUIRE(argc > 2);
    unsigned verdict =
        strcmp(argv[1], "kill") ? SECCOMP_RET_ERRNO | EPERM : SECCOMP_RET_KILL_PROCESS;
    REQUIRE(sandbox_call(SYS_ptrace, verdict) == 0);
    execv(argv[2], argv + 2);
    return 2;
}
