/* raw-thread-dies SIGNAL clone|guest|second-guest: a thread from clone gets the signal, and the
 * main thread exits with 0 as soon as anything interrupts its wait. Or the first or second thread
 * gets it, under another thread pointer. */
#define _GNU_SOURCE
#include "../host/thread_pointer.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { STACK_BYTES = 1 << 20, BLOCK_BYTES = 8 << 20 };

static void *volatile block;
static int *volatile nowhere;
static int number;

__attribute__((noinline)) static void keep_block(void)
{
    block = malloc(BLOCK_BYTES);
}

static __attribute__((no_stack_protector)) int die(void *unused)
{
    if (number == SIGSEGV)
        *nowhere = 1;
    syscall(SYS_tgkill, getpid(), gettid(), number);
    return unused != NULL;
}

static __attribute__((no_stack_protector)) void *die_as_guest(void *unused)
{
    /* Sending a signal goes through libc, which may read there. */
    int rights = number == SIGSEGV ? PROT_NONE : PROT_READ | PROT_WRITE;
    char *area = mmap(NULL, STACK_BYTES, rights, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    syscall(SYS_tgkill, getpid(), gettid(), 0); /* binds these while the loader still can */
    if (can_swap_thread_pointer())
        swap_thread_pointer(area + STACK_BYTES / 2);
    _exit(die(unused));
}

int main(int argc, char **argv)
{
    static char stack[STACK_BYTES];
    number = argc > 1 ? (int)strtol(argv[1], NULL, 10) : SIGSEGV;
    keep_block();
    const char *way = argc > 2 ? argv[2] : "";
    if (!strcmp(way, "guest"))
        die_as_guest(NULL);
    pthread_t thread;
    if (!strcmp(way, "second-guest") && !pthread_create(&thread, NULL, die_as_guest, NULL))
        return pthread_join(thread, NULL);
    int flags = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM;
    if (clone(die, stack + sizeof stack, flags, NULL) < 0)
        return 1;
    pause();
    return 0;
}
