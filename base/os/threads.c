#include "base/os/threads.h"

#include "base/os/os.h"

#include <linux/membarrier.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>

void os_thread_name(char name[OS_THREAD_NAME_BYTES])
{
    OS_CALL(SYS_prctl, PR_GET_NAME, name);
}

void os_set_thread_name(const char *name)
{
    OS_CALL(SYS_prctl, PR_SET_NAME, name);
}

struct os_switches os_thread_switches(void)
{
    struct rusage usage = {0};
    OS_CALL(SYS_getrusage, RUSAGE_THREAD, &usage);
    return (struct os_switches){usage.ru_nvcsw, usage.ru_nvcsw + usage.ru_nivcsw};
}

bool os_signal_stack(const stack_t *stack, stack_t *old)
{
    return OS_CALL(SYS_sigaltstack, stack, old) == 0;
}

void os_prepare_fences(void)
{
    OS_CALL(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0);
}

bool os_fence_all_threads(void)
{
    if (OS_CALL(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0) == 0)
        return true;
    os_prepare_fences();
    return OS_CALL(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0) == 0;
}

void os_make_guard_page(void *page)
{
    OS_CALL(SYS_mprotect, page, os_page_bytes(), PROT_NONE);
}
