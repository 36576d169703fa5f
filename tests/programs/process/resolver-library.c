/* Chooses an implementation by asking the kernel, while the loader relocates this library. */
#define _GNU_SOURCE
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static int answered(void)
{
    return 0;
}

static int unanswered(void)
{
    return 1;
}

__attribute__((used)) static int (*resolve(void))(void)
{
    void *page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    stack_t stack;
    int is_right = page != MAP_FAILED && mremap(page, 1, 2, 0) == page && munmap(page, 1) == 0 &&
                   syscall(SYS_getpid) == getpid() && syscall(SYS_close, -1) == -1 &&
                   syscall(SYS_sigaltstack, NULL, &stack) == 0 &&
                   syscall(SYS_rt_sigaction, SIGUSR1, NULL, NULL, _NSIG / 8) == 0;
    return is_right ? answered : unanswered;
}

static int chosen(void) __attribute__((ifunc("resolve")));

__attribute__((constructor)) static void check(void)
{
    if (chosen())
        _exit(1);
}
