/* Runs its arguments under a filter that answers ENOSYS for a new timer, as man's does. */
#include <errno.h>
#include <seccomp.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(timer_create), 0);
    seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(setitimer), 0);
    return argc < 2 || seccomp_load(filter) || execvp(argv[1], argv + 1);
}
