#include "base/os/run_tool.h"

#include "base/compiler.h"
#include "base/numbers.h"
#include "base/os/descriptor.h"
#include "base/os/helper_process.h"
#include "base/os/libc_clone.h"
#include "base/os/os.h"
#include "base/os/signals.h"
#include "base/os/whole_file.h"

#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

#define EXEC_STACK_BYTES (16 * KIB)
#define MAX_OUTPUT_BYTES GIB

struct job {
    const char *const *arguments, *const *environment;
    int timeout_seconds;
    const struct own_array *input;
    struct own_array *output;
    bool succeeded;
};

static void reset_signal(int number)
{
    static const struct kernel_sigaction by_default = {0};
    os_signal_action(number, &by_default, NULL);
}

/* The timer survives the exec, and ends a tool that hangs. No handler of the program's may run
 * here, so only signals that have been reset are unblocked. */
static int become_tool(void *context)
{
    const struct job *job = context;
    static const int ending_signals[] = {SIGALRM, SIGINT, SIGTERM};
    for (size_t i = 0; i < COUNT_OF(ending_signals); i++) {
        reset_signal(ending_signals[i]);
        os_signal_mask(SIG_UNBLOCK, os_signal_bit(ending_signals[i]));
    }
    struct itimerval limit = {.it_value.tv_sec = job->timeout_seconds};
    OS_CALL(SYS_setitimer, ITIMER_REAL, &limit, NULL);
    OS_CALL(SYS_execve, job->arguments[0], job->arguments, job->environment);
    return 1;
}

/* These are copies of the program's descriptors, and new ones take the lowest free number. */
static bool open_standard_streams(const struct own_array *input)
{
    if (OS_CALL(SYS_close_range, 0, UINT_MAX, 0) != 0) {
        for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
            descriptor_close(stream);
    }
    return OS_CALL(SYS_memfd_create, "input", 0) == STDIN_FILENO &&
           OS_CALL(SYS_memfd_create, "output", 0) == STDOUT_FILENO &&
           OS_CALL(SYS_memfd_create, "errors", 0) == STDERR_FILENO &&
           descriptor_write(STDIN_FILENO, input->data, input->bytes) == 0 &&
           OS_CALL(SYS_lseek, STDIN_FILENO, 0, SEEK_SET) == 0;
}

/* A process that execs sends SIGCHLD when it ends, so the tool needs a parent that does not. */
static int supervise(void *context)
{
    struct job *job = context;
    if (!open_standard_streams(job->input))
        return 0;
    reset_signal(SIGCHLD);
    _Alignas(max_align_t) char stack[EXEC_STACK_BYTES];
    int tool = libc_clone(become_tool, stack + sizeof stack, CLONE_VM | CLONE_VFORK | SIGCHLD, job);
    int status = -1;
    job->succeeded = tool > 0 && OS_CALL(SYS_wait4, tool, &status, 0, NULL) == tool &&
                     status == 0 && OS_CALL(SYS_lseek, STDOUT_FILENO, 0, SEEK_SET) == 0 &&
                     whole_file_read_descriptor(STDOUT_FILENO, MAX_OUTPUT_BYTES, job->output) == 0;
    return 0;
}

bool run_tool(const char *const *arguments, const char *const *environment, int timeout_seconds,
              const struct own_array *input, struct own_array *output)
{
    if (OS_CALL(SYS_faccessat, AT_FDCWD, arguments[0], X_OK) != 0)
        return false;
    struct job job = {arguments, environment, timeout_seconds, input, output, false};
    return helper_process_run(supervise, &job) && job.succeeded;
}
