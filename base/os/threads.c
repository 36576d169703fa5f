#include "base/os/threads.h"

#include "base/os/os.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>

void os_thread_name(char name[OS_THREAD_NAME_BYTES])
{
    OS_CALL(SYS_prctl, PR_GET_NAME, name);
}

int64_t os_thread_waits(void)
{
    struct rusage usage = {0};
    OS_CALL(SYS_getrusage, RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
}

bool os_signal_stack(const stack_t *stack, stack_t *old)
{
    return OS_CALL(SYS_sigaltstack, stack, old) == 0;
}

void os_make_guard_page(void *page)
{
    OS_CALL(SYS_mprotect, page, os_page_bytes(), PROT_NONE);
}
