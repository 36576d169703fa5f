/* refuse CALL[,CALL...] COMMAND...: runs the command with those system calls failing with EPERM. */
#define _GNU_SOURCE
#include "sandbox.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const struct {
    const char *name;
    unsigned number;
} calls[] = {
    {"perf_event_open", SYS_perf_event_open},
    {"setitimer", SYS_setitimer},
    {"timer_create", SYS_timer_create},
};

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++) {
        if (strstr(argv[1], calls[i].name) &&
            sandbox_call(calls[i].number, SECCOMP_RET_ERRNO | EPERM))
            return perror("seccomp"), 1;
    }
    execvp(argv[2], argv + 2);
    return perror(argv[2]), 1;
}
