#include "base/os/call_filter.h"

#include "base/os/os.h"

#include <errno.h>
#include <sys/prctl.h>

bool os_has_call_filter(void)
{
    /* EINVAL comes from a kernel without seccomp. Any other error is a filter's answer. */
    long mode = OS_CALL(SYS_prctl, PR_GET_SECCOMP);
    return mode != 0 && mode != -EINVAL;
}
