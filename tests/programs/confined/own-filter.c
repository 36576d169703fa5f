/* own-filter HOW: sandboxes itself as sshd does, with a filter that kills for all but what it and
 * glibc's malloc call. It then works, prints "ok", and waits for the end of its input. */
#define _GNU_SOURCE
#include <errno.h>
#include <linux/sched.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <seccomp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { BLOCKS = 4000, BLOCK_BYTES = 16000, ROUNDS = 8, IDLE_MS = 1500, NO_FILTER = 125 };

static void *volatile blocks[BLOCKS];

static void confine(int returns_from_handlers, int maps)
{
    static const int calls[] = {SYS_read,           SYS_write,     SYS_brk,    SYS_munmap,
                                SYS_mremap,         SYS_exit,      SYS_getpid, SYS_futex,
                                SYS_rt_sigprocmask, SYS_exit_group};
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_KILL_PROCESS);
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++)
        seccomp_rule_add(filter, SCMP_ACT_ALLOW, calls[i], 0);
    seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(poll), 0);
    seccomp_rule_add(filter, SCMP_ACT_ALLOW, SYS_madvise, 1, SCMP_A2(SCMP_CMP_EQ, MADV_DONTNEED));
    if (maps)
        seccomp_rule_add(filter, SCMP_ACT_ALLOW, SYS_mmap, 1,
                         SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0));
    if (returns_from_handlers)
        seccomp_rule_add(filter, SCMP_ACT_ALLOW, SYS_rt_sigreturn, 0);
    if (seccomp_load(filter) != 0)
        _exit(NO_FILTER);
}

static int work_and_wait(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < BLOCKS; i++)
            memset(blocks[i] = malloc(i % 2 ? BLOCK_BYTES : 100), 1, i % 2 ? BLOCK_BYTES : 100);
        for (int i = 0; i < BLOCKS; i++)
            free(blocks[i]);
    }
    if (write(STDOUT_FILENO, "ok\n", 3) != 3)
        return 1;
    int ready;
    while ((ready = poll(&(struct pollfd){.events = POLLIN}, 1, IDLE_MS)) == 0) {
    }
    return ready == 1 ? 0 : errno;
}

static void *confine_thread(void *done)
{
    confine(1, 0);
    *(volatile int *)done = 1;
    for (int never = 0;;)
        syscall(SYS_futex, &never, 0, 0, NULL);
    return NULL;
}

static void *compute(void *unused)
{
    enum { STEPS = 50000000 };
    for (volatile int i = 0; i < STEPS; i++) {
    }
    return unused;
}

static void *work_in_thread(void *unused)
{
    exit(work_and_wait());
    return unused;
}

static void answer(int call, uint32_t action)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    seccomp_rule_add(filter, action, call, 0);
    if (seccomp_load(filter) != 0)
        _exit(NO_FILTER);
}

/* The filter is one thread's, since there has been another, and a third inherits it. */
static void confine_heir(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, compute, NULL);
    pthread_join(thread, NULL);
    answer(SYS_gettid, SCMP_ACT_KILL_PROCESS);
    pthread_create(&thread, NULL, work_in_thread, NULL);
    pthread_join(thread, NULL);
}

static void compute_strictly(void)
{
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) != 0)
        _exit(NO_FILTER);
    compute(NULL);
    syscall(SYS_exit, write(STDOUT_FILENO, "ok\n", 3) != 3);
}

static int confine_child(void *unused)
{
    (void)unused;
    confine(1, 1);
    _exit(work_and_wait());
}

/* Containers often refuse it, and the caller then confines itself. */
static long fork_by_clone3(void)
{
    struct clone_args arguments = {.exit_signal = SIGCHLD};
    if (syscall(SYS_clone3, 8L, sizeof arguments) != -1)
        abort();
    return syscall(SYS_clone3, &arguments, sizeof arguments);
}

int main(int argc, char **argv)
{
    const char *how = argc > 1 ? argv[1] : "";
    int status = 0;
    if (!strcmp(how, "thread")) {
        static volatile int done;
        pthread_t thread;
        pthread_create(&thread, NULL, confine_thread, (void *)&done);
        while (!done)
            usleep(1000);
    } else if (!strcmp(how, "heir")) {
        confine_heir();
    } else if (!strcmp(how, "strict")) {
        compute_strictly();
    } else if (!strcmp(how, "failing-handlers")) {
        answer(SYS_rt_sigreturn, SCMP_ACT_ERRNO(EPERM));
        compute(NULL);
    } else if ((!strcmp(how, "clone") && syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) > 0) ||
               (!strcmp(how, "clone3") && fork_by_clone3() > 0)) {
        return wait(&status) < 0 || status;
    } else if (!strcmp(how, "libc-clone")) {
        static char stack[1 << 20];
        return clone(confine_child, stack + sizeof stack, SIGCHLD, NULL) < 0 || wait(&status) < 0 ||
               status;
    } else {
        confine(strcmp(how, "no-handlers") != 0, 1);
    }
    _exit(work_and_wait());
}
