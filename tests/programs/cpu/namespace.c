/* namespace PLUGIN waits|works: a thread of a new namespace's libc computes, while the main thread
 * does the one or the other. Built as a shared object, this file is the plugin. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static inline __attribute__((always_inline)) void spin_a_second(void)
{
    for (struct timespec now = {0}; !now.tv_sec; clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now)) {
        for (volatile int i = 0; i < 1000000; i++) {
        }
    }
}

static void *work_in_namespace(void *unused)
{
    spin_a_second();
    return unused;
}

int run_thread(int works_too)
{
    /* A stray sample of this thread would find the other. glibc unblocks the signal in that one. */
    if (!works_too)
        syscall(SYS_rt_sigprocmask, SIG_BLOCK, &(uint64_t){1U << 31}, NULL, sizeof(uint64_t));
    pthread_t thread;
    if (pthread_create(&thread, NULL, work_in_namespace, NULL) != 0)
        return 1;
    if (works_too)
        spin_a_second();
    return pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
    void *plugin = argc == 3 ? dlmopen(LM_ID_NEWLM, argv[1], RTLD_NOW) : NULL;
    if (!plugin)
        return 2;
    __typeof__(run_thread) *run = dlsym(plugin, "run_thread");
    return run(!strcmp(argv[2], "works"));
}
