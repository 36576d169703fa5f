#include "base/os/helper_process.h"

#include "base/os/descriptor.h"
#include "base/os/folder.h"
#include "base/os/libc_clone.h"
#include "base/os/os.h"
#include "base/own_memory.h"
#include "base/side_stack.h"

#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

enum { DECIMAL = 10 };

/* A helper that could not be waited for would stay behind. */
static int start(helper_function *function, void *stack_top, int flags, void *context)
{
    bool may_start =
        OS_MAY_CALL(SYS_clone, flags, stack_top) && OS_MAY_CALL(SYS_wait4) && OS_MAY_CALL(SYS_exit);
    return may_start ? libc_clone(function, stack_top, flags, context) : -1;
}

bool helper_process_run(helper_function *function, void *context)
{
    char *stack = own_memory_map(SIDE_STACK_BYTES);
    if (!stack)
        return false;
    int child = start(function, stack + SIDE_STACK_BYTES, CLONE_VM | CLONE_VFORK, context);
    if (child > 0)
        OS_CALL(SYS_wait4, child, NULL, __WCLONE, NULL);
    own_memory_unmap(stack);
    return child > 0;
}

int helper_process_start(helper_function *function, void *context, void *stack_top)
{
    return start(function, stack_top, CLONE_VM | CLONE_FILES | CLONE_UNTRACED, context);
}

struct fork_job {
    helper_function *function;
    void *context;
    int kept, id;
};

static bool close_listed(int folder, const char *name, void *kept)
{
    int descriptor = (int)strtol(name, NULL, DECIMAL);
    if (name[0] != '.' && descriptor != folder && descriptor != *(int *)kept)
        descriptor_close(descriptor);
    return true;
}

static bool close_all_but(int kept)
{
    return ((kept <= 0 || OS_CALL(SYS_close_range, 0, kept - 1, 0) == 0) &&
            OS_CALL(SYS_close_range, kept < 0 ? 0 : kept + 1, UINT_MAX, 0) == 0) ||
           folder_each("/proc/thread-self/fd", close_listed, &kept) == 0;
}

static void become_expendable(void)
{
    static const char first_to_go[] = "1000";
    static const struct rlimit no_core_file = {0};
    OS_CALL(SYS_prlimit64, 0, RLIMIT_CORE, &no_core_file, NULL);
    OS_CALL(SYS_prctl, PR_SET_NAME, "hprof-snapshot");
    int file = descriptor_open("/proc/self/oom_score_adj", O_WRONLY);
    if (file >= 0) {
        descriptor_write(file, first_to_go, sizeof first_to_go - 1);
        descriptor_close(file);
    }
}

/* CLONE_PARENT makes the copy the caller's child, and like this helper it has no exit signal. */
static int close_and_fork(void *context)
{
    struct fork_job *job = context;
    if (!close_all_but(job->kept))
        return 0;
    job->id = (int)OS_CALL(SYS_clone, CLONE_PARENT | CLONE_UNTRACED);
    if (job->id != 0)
        return 0;
    become_expendable();
    return job->function(job->context);
}

int helper_process_fork(helper_function *function, void *context, int kept)
{
    struct fork_job job = {function, context, kept, -1};
    return helper_process_run(close_and_fork, &job) && job.id > 0 ? job.id : -1;
}

bool helper_process_wait(int id)
{
    int status = -1;
    return OS_CALL(SYS_wait4, id, &status, __WCLONE, NULL) == id && status == 0;
}

void helper_process_fail(void)
{
    OS_CALL(SYS_exit_group, 1);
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
