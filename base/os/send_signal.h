/* Inline for the tool, which links nothing of base/os. */
#pragma once

#include "base/os/os.h"

#include <signal.h>

/* Sends a process a signal with the code SI_TIMER and this value. Returns 0 or -errno. */
static inline int os_send_timer_signal(int process_id, int number, void *value)
{
    siginfo_t info = {.si_signo = number, .si_code = SI_TIMER};
    info.si_value.sival_ptr = value;
    return (int)OS_PASS_ON(SYS_rt_sigqueueinfo, process_id, number, &info);
}
