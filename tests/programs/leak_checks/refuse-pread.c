/* Linked into a program, makes pread fail once the loader no longer needs it. */
#include <errno.h>
#include <seccomp.h>
#include <stdlib.h>

__attribute__((constructor)) static void refuse_pread(void)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    if (seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(pread64), 0) != 0 ||
        seccomp_load(filter) != 0)
        abort();
    seccomp_release(filter);
}
