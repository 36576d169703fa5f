/* trapped_calls CALL thread|fork: a sandbox traps that system call, and its handler lets the
 * program go on. Succeeds if the new thread or child has had a trap, and lives. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static const struct {
    const char *name;
    unsigned number;
} calls[] = {
    {"sigaltstack", SYS_sigaltstack},
    {"timer_create", SYS_timer_create},
    {"timer_delete", SYS_timer_delete},
};

static volatile sig_atomic_t was_trapped;

static void on_trap(int number)
{
    (void)number;
    was_trapped = 1;
}

static int trap(unsigned number)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof code / sizeof *code, code};
    return sigaction(SIGSYS, &(struct sigaction){.sa_handler = on_trap}, NULL) ||
           prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
}

static void *do_nothing(void *unused)
{
    return unused;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++) {
        if (strcmp(argv[1], calls[i].name) == 0 && trap(calls[i].number))
            return perror("seccomp"), 1;
    }
    if (strcmp(argv[2], "fork") == 0) {
        if (fork() == 0)
            _exit(!was_trapped);
        int status = 0;
        return wait(&status) < 0 || status;
    }
    pthread_t thread;
    if (pthread_create(&thread, NULL, do_nothing, NULL) || pthread_join(thread, NULL))
        return 2;
    return !was_trapped;
}
