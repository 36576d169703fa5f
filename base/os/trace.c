#include "base/os/trace.h"

#include "base/os/os.h"

#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

void trace_allow(int tracer_id)
{
    OS_CALL(SYS_prctl, PR_SET_PTRACER, tracer_id);
}

bool trace_interrupt(int id)
{
    if (OS_CALL(SYS_ptrace, PTRACE_SEIZE, id) != 0)
        return false;
    OS_CALL(SYS_ptrace, PTRACE_INTERRUPT, id);
    return true;
}

enum trace_state trace_poll(int id)
{
    /* Without WNOWAIT, a thread that stopped for a signal would lose it. */
    siginfo_t info = {0};
    if (OS_CALL(SYS_waitid, P_PID, id, &info, WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL) != 0)
        return TRACE_ENDED;
    if (!info.si_pid)
        return TRACE_RUNNING;
    return info.si_code == CLD_TRAPPED ? TRACE_STOPPED : TRACE_ENDED;
}

size_t trace_get_registers(int id, int set, void *data, size_t bytes)
{
    struct iovec buffer = {data, bytes};
    return OS_CALL(SYS_ptrace, PTRACE_GETREGSET, id, set, &buffer) == 0 ? buffer.iov_len : 0;
}

void trace_set_registers(int id, int set, const void *data, size_t bytes)
{
    struct iovec buffer = {(void *)data, bytes};
    OS_CALL(SYS_ptrace, PTRACE_SETREGSET, id, set, &buffer);
}
