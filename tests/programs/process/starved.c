/* starved start|middle|exit BYTES: from that moment on, mmap gives only so many more bytes.
 * With 0 it always fails, whatever is unmapped.
 * Works in two threads and a forked child, leaks one block, and ends with 7 if all went well. */
#define _GNU_SOURCE
#include "work.h"

#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LEAKED_BYTES = 12345, BLOCK_BYTES = 100, BLOCKS = 1000, WENT_WELL = 7 };
enum { ROOM_BYTES = 2 << 20 };

static char **arguments;
static _Alignas(64) char thread_stack[1 << 20];

static void starve_if(const char *moment)
{
    if (strcmp(arguments[1], moment) != 0)
        return;
    char pages[64] = "";
    int statm = open("/proc/self/statm", O_RDONLY);
    if (read(statm, pages, sizeof pages - 1) <= 0)
        abort();
    close(statm);
    rlim_t spare = strtoul(arguments[2], NULL, 10);
    rlim_t bytes = spare ? strtoul(pages, NULL, 10) * getpagesize() + spare : 0;
    setrlimit(RLIMIT_AS, &(struct rlimit){bytes, bytes});
}

/* Runs before the library's constructor. The program's own heap must exist before the famine. */
static void start(int argc, char **argv)
{
    (void)argc;
    arguments = argv;
    static void *volatile first_block;
    mallopt(M_TRIM_THRESHOLD, -1);
    first_block = malloc(ROOM_BYTES);
    free(first_block);
    first_block = NULL;
    starve_if("start");
}
__attribute__((used, section(".preinit_array"))) static void (*const at_start)(int,
                                                                               char **) = start;

__attribute__((noinline)) static void *work(void *unused)
{
    for (double end = thread_seconds() + 0.02; thread_seconds() < end;) {
        for (int i = 0; i < BLOCKS; i++) {
            char *volatile block = malloc(BLOCK_BYTES);
            if (!block)
                abort();
            free(block);
        }
    }
    return unused;
}

__attribute__((noinline)) static void *leak(void *unused)
{
    kept_block = malloc(LEAKED_BYTES);
    if (!kept_block)
        abort();
    kept_block = NULL;
    return work(unused);
}

int main(void)
{
    work(NULL);
    starve_if("middle");

    pid_t child = fork();
    if (child == 0) {
        close(STDERR_FILENO);
        work(NULL);
        _exit(0);
    }
    int status;
    if (waitpid(child, &status, 0) != child || status != 0)
        abort();

    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, thread_stack, sizeof thread_stack);
    if (pthread_create(&thread, &attributes, leak, NULL) || pthread_join(thread, NULL))
        abort();
    memset(thread_stack, 0, sizeof thread_stack);

    starve_if("exit");
    return WENT_WELL;
}
