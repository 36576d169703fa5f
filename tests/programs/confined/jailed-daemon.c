/* Gives up its user and installs a filter, as chronyd does, and then allocates. The filter kills
 * for the calls that the arguments name. */
#include <seccomp.h>
#include <stdlib.h>
#include <unistd.h>

enum { NOBODY = 65534, STACKS = 400, LATE_BYTES = 8 << 20 };

static void *volatile kept;

/* So many stacks make the checkpoint, which is not compressed, larger than the last file. */
static __attribute__((noinline)) void allocate_at_each_depth(int depth)
{
    kept = malloc(1);
    if (depth)
        allocate_at_each_depth(depth - 1);
    kept = NULL;
}

__attribute__((noinline)) void late_work(void)
{
    kept = malloc(LATE_BYTES);
}

int main(int argc, char **argv)
{
    allocate_at_each_depth(STACKS);
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    for (int i = 1; i < argc; i++)
        seccomp_rule_add(filter, SCMP_ACT_KILL_PROCESS, seccomp_syscall_resolve_name(argv[i]), 0);
    if (setuid(NOBODY) || seccomp_load(filter))
        return 2;
    late_work();
    return 0;
}
