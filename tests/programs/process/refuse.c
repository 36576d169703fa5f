/* refuse CALL PROGRAM...: runs the program with one kind of system call failing. */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static const struct refusal {
    const char *name;
    unsigned number, error;
    unsigned argument, bits; /* fails only if that argument has one of these bits */
} refusals[] = {
    {"open", SYS_openat, EDQUOT, 2, O_CREAT},
    {"write", SYS_write, ENOSPC, 0, ~3U},
    {"rename", SYS_renameat2, EIO, 0, ~0U},
};

static int install(const struct refusal *refusal)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, refusal->number, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
                 offsetof(struct seccomp_data, args) + sizeof(__u64) * refusal->argument),
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, refusal->bits, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | refusal->error),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {.len = sizeof steps / sizeof steps[0], .filter = steps};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
}

int main(int argc, char **argv)
{
    for (size_t i = 0; argc > 2 && i < sizeof refusals / sizeof refusals[0]; i++) {
        if (!strcmp(argv[1], refusals[i].name) && !install(&refusals[i]))
            execvp(argv[2], argv + 2);
    }
    perror("refuse");
    return 99;
}
