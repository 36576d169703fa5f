/* A seccomp filter for one system call. */
#pragma once

#include "past_wrappers.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

/* Gives the call a SECCOMP_RET_ verdict from now on. Returns 0, or nonzero with errno set. */
static inline int sandbox_call(unsigned number, unsigned verdict)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, verdict),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof code / sizeof *code, code};
    /* hprof would see the filter on its way through the wrapper, and avoid the call. */
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
           libc_prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
}
