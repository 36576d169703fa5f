/* holders BLOCKS: keeps that many blocks in a chained hash table, and runs `hprof holders` on
 * itself while it watches the clock. Prints as JSON how long that took, the longest pause for each
 * GB of heap, and the peak memory for each block: by how much the whole machine's use has grown,
 * which covers the tool, the snapshot and the graph between them. The tool must lie beside the
 * library. */
#include "workload.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    BLOCKS_PER_BUCKET = 4,
    MIN_BYTES = 16,
    MAX_BYTES = 256,
    BYTES_PER_KIB = 1024,
    MEMINFO_BYTES = 8192,
    POLL_US = 1000
};
#define BYTES_PER_GB 1e9

struct entry {
    uint64_t bytes;
    struct entry *next;
};

static struct entry **buckets;

/* Forked while this process is small, so that the fork is quick. It waits until the descriptor is
 * closed. */
static int start_tool(const char *library)
{
    char folder[PATH_MAX], tool[PATH_MAX + sizeof "/hprof"], pid[sizeof "2147483647"];
    require(realpath(library, folder) != NULL, "realpath");
    snprintf(tool, sizeof tool, "%s/hprof", dirname(folder));
    snprintf(pid, sizeof pid, "%d", getpid());
    int gate[2];
    require(pipe(gate) == 0, "pipe");
    if (fork() == 0) {
        close(gate[1]);
        require(read(gate[0], gate, 1) == 0, "read");
        dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
        execle(tool, tool, "holders", pid, NULL, (char *[]){NULL});
        _exit(1);
    }
    return gate[1];
}

static size_t fill(size_t count)
{
    size_t bucket_count = count / BLOCKS_PER_BUCKET + 1, heap_bytes = 0;
    uint64_t random = 0;
    buckets = (struct entry **)slots_new(bucket_count);
    escape(&buckets);
    for (size_t left = count; left > 0; left--) {
        size_t bytes = random_size(&random, MIN_BYTES, MAX_BYTES);
        struct entry *entry = block_new(bytes),
                     **bucket = &buckets[random_below(&random, bucket_count)];
        entry->next = *bucket;
        *bucket = entry;
        heap_bytes += bytes;
    }
    return heap_bytes;
}

static double machine_bytes(void)
{
    static const char *const fields[] = {"\nAnonPages:", "\nShmem:", "\nPageTables:"};
    char text[MEMINFO_BYTES] = {0};
    int file = open("/proc/meminfo", O_RDONLY);
    require(read(file, text, sizeof text - 1) > 0, "/proc/meminfo");
    close(file);
    double kib = 0;
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++) {
        const char *field = strstr(text, fields[i]);
        require(field != NULL, fields[i]);
        kib += strtod(field + strlen(fields[i]), NULL);
    }
    return kib * BYTES_PER_KIB;
}

int main(int argc, char **argv)
{
    Dl_info library;
    if (!dladdr(dlsym(RTLD_DEFAULT, "hprof_dump_holders"), &library))
        return puts("{}") < 0;
    int gate = start_tool(library.dli_fname), status = 0;
    size_t count = scaled(argument(argc, argv, 1)), heap_bytes = fill(count);

    double first_bytes = machine_bytes(), peak_bytes = first_bytes;
    double started_ns = clock_ns(CLOCK_MONOTONIC), last_ns = started_ns, pause_ns = 0;
    close(gate);
    for (pid_t ended = 0; !ended;) {
        usleep(POLL_US);
        ended = waitpid(-1, &status, WNOHANG);
        double bytes = machine_bytes();
        peak_bytes = bytes > peak_bytes ? bytes : peak_bytes;
        double now_ns = clock_ns(CLOCK_MONOTONIC);
        pause_ns = now_ns - last_ns > pause_ns ? now_ns - last_ns : pause_ns;
        last_ns = now_ns;
    }
    require(status == 0, "hprof holders");
    return printf("{\"holders_s\": %f, \"pause_s_per_gb\": %f, \"bytes_per_block\": %f}\n",
                  (last_ns - started_ns) / NS_PER_S,
                  pause_ns / NS_PER_S / ((double)heap_bytes / BYTES_PER_GB),
                  (peak_bytes - first_bytes) / (double)count) < 0;
}
