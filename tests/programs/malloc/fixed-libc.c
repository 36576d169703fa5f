/* Linked into a program, it has the kernel refuse every mprotect in the first pages of libc, from
 * before any constructor on. MemoryDenyWriteExecute has that effect where they hold code too. */
#define _GNU_SOURCE
#include "../cpu/past_wrappers.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>

enum { TABLE_BYTES = 128 << 10 };

static void refuse_changes(void)
{
    find_libc_functions();
    Dl_info libc;
    dladdr(libc_prctl, &libc);
    uint32_t start = (uint32_t)(uintptr_t)libc.dli_fbase;
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mprotect, 0, 4),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[0])),
        BPF_STMT(BPF_ALU | BPF_SUB | BPF_K, start),
        BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, TABLE_BYTES, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof code / sizeof *code, code};
    if (libc_prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        libc_prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program))
        abort();
}

__attribute__((section(".preinit_array"),
               used)) static void (*const refuser)(void) = refuse_changes;
