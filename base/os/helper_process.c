#include "base/os/helper_process.h"

#include "base/os/os.h"
#include "base/own_memory.h"
#include "base/side_stack.h"

#include <sched.h>
#include <sys/wait.h>

bool helper_process_run(int (*function)(void *context), void *context)
{
    char *stack = own_memory_map(SIDE_STACK_BYTES);
    if (!stack)
        return false;
    /* Without an exit signal, neither SIGCHLD nor the program's wait() sees this child. */
    int child = clone(function, stack + SIDE_STACK_BYTES, CLONE_VM | CLONE_VFORK, context);
    if (child > 0)
        OS_CALL(SYS_wait4, child, NULL, __WCLONE, NULL);
    own_memory_unmap(stack);
    return child > 0;
}
