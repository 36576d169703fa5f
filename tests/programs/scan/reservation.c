/* Checks itself with a block held from each end of 8 TiB, and prints the blocks reported (or -1),
 * and the MiB read and faults taken meanwhile. Any word among the arguments takes away a means of
 * asking the kernel about pages. */
#define _GNU_SOURCE
#include "../cpu/sandbox.h"
#include "../leaks/case.h"

#include <dlfcn.h>
#include <errno.h>
#include <hprof.h>
#include <sys/resource.h>

static long bytes_read(void)
{
    long bytes = 0;
    FILE *file = fopen("/proc/self/io", "r");
    if (file && fscanf(file, "rchar: %ld", &bytes) == 1)
        fclose(file);
    return bytes;
}

HELPER void reserve(void)
{
    size_t bytes = (size_t)8 << 40;
    void *volatile *words = map_pages(bytes, MAP_PRIVATE | MAP_NORESERVE);
    words[0] = malloc(100);
    words[bytes / sizeof *words - 1] = malloc(100);
    map_pages(bytes / 2, MAP_PRIVATE | MAP_NORESERVE | MAP_STACK);
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        if (!strcmp(argv[i], "old-kernel"))
            REQUIRE(sandbox_call(SYS_ioctl, SECCOMP_RET_ERRNO | ENOTTY) == 0);
        if (!strcmp(argv[i], "not-dumpable"))
            REQUIRE((getuid() || setuid(65534) == 0) && prctl(PR_SET_DUMPABLE, 0) == 0);
    }
    reserve();
    scrub();
    __typeof__(hprof_check_leaks) *check = dlsym(RTLD_DEFAULT, "hprof_check_leaks");
    struct hprof_leaks leaks;
    long blocks = check(&leaks) == 0 ? (long)leaks.blocks : -1;
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("%ld %ld %ld\n", blocks, bytes_read() >> 20, usage.ru_minflt);
    return 0;
}
