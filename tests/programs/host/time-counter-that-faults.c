/* A sandbox may forbid reading the CPU's time counter, and so the vDSO's clocks. */
#define _GNU_SOURCE
#include "host.h"

#include <sys/prctl.h>

int main(void)
{
    enum { WORK_MS = 100 };
    prctl(PR_SET_TSC, PR_TSC_SIGSEGV, 0, 0, 0); /* x86-64 only */
    work_ms(WORK_MS);
    return 0;
}
