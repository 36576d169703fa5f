#include "base/os/helper_process.h"

#include "base/os/os.h"
#include "base/own_memory.h"
#include "base/side_stack.h"

#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

bool helper_process_run(helper_function *function, void *context)
{
    char *stack = own_memory_map(SIDE_STACK_BYTES);
    if (!stack)
        return false;
    int child = clone(function, stack + SIDE_STACK_BYTES, CLONE_VM | CLONE_VFORK, context);
    if (child > 0)
        OS_CALL(SYS_wait4, child, NULL, __WCLONE, NULL);
    own_memory_unmap(stack);
    return child > 0;
}

int helper_process_start(helper_function *function, void *context, void *stack_top)
{
    return clone(function, stack_top, CLONE_VM | CLONE_FILES | CLONE_UNTRACED, context);
}

bool helper_process_has_ended(int id)
{
    return OS_CALL(SYS_wait4, id, NULL, __WCLONE | WNOHANG, NULL) != 0;
}

void helper_process_kill_and_wait(int id)
{
    OS_CALL(SYS_kill, id, SIGKILL);
    OS_CALL(SYS_wait4, id, NULL, __WCLONE, NULL);
}

void helper_process_end_with_parent(void)
{
    static const struct rlimit no_core_file = {0};
    OS_CALL(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL);
    OS_CALL(SYS_prlimit64, 0, RLIMIT_CORE, &no_core_file, NULL);
}

int helper_process_parent_id(void)
{
    return (int)OS_CALL(SYS_getppid);
}
