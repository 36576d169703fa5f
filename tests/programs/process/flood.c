/* Sends a process the tool's signal 2,000 times, as if each check before it had been outrun. */
#define _GNU_SOURCE
#include "../../../base/request_protocol.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    siginfo_t info = {.si_signo = 32, .si_code = SI_TIMER};
    info.si_value.sival_ptr =
        (union request_signal){.step = REQUEST_RUN, .magic = REQUEST_MAGIC}.value;
    for (int i = 0; argc > 1 && i < 2000; i++) {
        if (syscall(SYS_rt_sigqueueinfo, atoi(argv[1]), info.si_signo, &info))
            return 1;
        usleep(100);
    }
    return 0;
}
