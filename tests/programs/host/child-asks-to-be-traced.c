/* As in lldb, the first stop of a traced child must be its exec: any signal would stop it sooner,
 * while its parent is not yet waiting. */
#include "host.h"

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

static void trace_child(int is_raw)
{
    pid_t child = fork();
    if (!child) {
        if (is_raw ? syscall(SYS_ptrace, PTRACE_TRACEME, 0, 0, 0) : ptrace(PTRACE_TRACEME, 0, 0, 0))
            _exit(0); /* not allowed here */
        burn_ms(is_raw ? 30 : 300);
        execl("/bin/true", "true", (char *)NULL);
        _exit(1);
    }
    int status = 0;
    CHECK(waitpid(child, &status, 0) == child);
    if (!status)
        return;
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    CHECK(WIFSTOPPED(status) && WSTOPSIG(status) == SIGTRAP);
}

int main(void)
{
    trace_child(0);
    trace_child(1);
    return 0;
}
