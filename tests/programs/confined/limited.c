/* limited WHAT: meets one resource limit, and prints how much it got or used, in KiB.
 *   fill     takes small blocks until malloc fails, frees them, and starts a thread
 *   squeeze  the same, under a limit on data that it sets itself
 *   lock     calls mlockall, takes 1 MiB, and prints what is resident
 *   abort    aborts with 1 MiB of heap
 * Each computes for a while too, so that there is something to profile. */
#include <err.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>

enum { KIB = 1024, MIB = KIB * KIB, BLOCK_BYTES = 4 * KIB, MOST_BYTES = 512 * MIB };

struct block {
    struct block *next;
};

static struct block *volatile blocks;

__attribute__((noinline, noipa)) static long take(long wanted_bytes)
{
    long bytes = 0;
    for (struct block *block; bytes < wanted_bytes && (block = malloc(BLOCK_BYTES));) {
        block->next = blocks;
        blocks = block;
        bytes += BLOCK_BYTES;
    }
    return bytes;
}

__attribute__((noinline, noipa)) static void *compute(void *unused)
{
    for (clock_t start = clock(); clock() < start + CLOCKS_PER_SEC / 20;) {
        for (volatile int i = 0; i < 100000; i++) {
        }
    }
    return unused;
}

static long fill(void)
{
    long bytes = take(MOST_BYTES);
    if (errno != ENOMEM)
        errx(1, "no ENOMEM after %ld bytes", bytes);
    for (struct block *next; blocks; blocks = next) {
        next = blocks->next;
        free(blocks);
    }
    pthread_t thread;
    if ((errno = pthread_create(&thread, NULL, compute, NULL)))
        err(1, "pthread_create");
    pthread_join(thread, NULL);
    return bytes / KIB;
}

static long resident_kib(void)
{
    char line[256];
    long kib = -1;
    FILE *status = fopen("/proc/self/status", "r");
    while (status && fgets(line, sizeof line, status)) {
        if (!strncmp(line, "VmRSS:", strlen("VmRSS:")))
            kib = strtol(line + strlen("VmRSS:"), NULL, 10);
    }
    if (status)
        fclose(status);
    return kib;
}

static long lock(void)
{
    if (mlockall(MCL_CURRENT | MCL_FUTURE) != 0)
        err(1, "mlockall");
    if (take(MIB) < MIB)
        err(1, "malloc");
    compute(NULL);
    return resident_kib();
}

int main(int argc, char **argv)
{
    const char *what = argc > 1 ? argv[1] : "";
    if (!strcmp(what, "abort")) {
        take(MIB);
        compute(NULL);
        abort();
    }
    if (!strcmp(what, "squeeze"))
        setrlimit(RLIMIT_DATA, &(struct rlimit){256L * MIB, 256L * MIB});
    printf("%ld\n", strcmp(what, "lock") ? fill() : lock());
    return 0;
}
