/* Generates two functions at one address, one after the other. The first allocates 1000 bytes and
 * the second 2000. The argument says how its perf map comes about. Prints the map's path. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* Makes a frame, calls its second argument with its first, and returns. */
#if defined(__x86_64__)
static const uint8_t template[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd6, 0x5d, 0xc3};
#else
static const uint32_t template[] = {0xa9bf7bfd, 0x910003fd, 0xd63f0020, 0xa8c17bfd, 0xd65f03c0};
#endif

static char *code;
static char path[64];
static void *volatile kept[2];

static void generate(char variant)
{
    memcpy(code, template, sizeof template);
    code[sizeof template] = variant;
    __builtin___clear_cache(code, code + sizeof template);
}

static void call(int which)
{
    kept[which] = ((void *(*)(size_t, void *(*)(size_t)))code)(1000 * (which + 1), malloc);
}

static void describe(const char *format, const char *name)
{
    FILE *map = fopen(path, "a");
    fprintf(map, format, (unsigned long)code, (unsigned long)sizeof template, name);
    fclose(map);
}

static void add_junk(void)
{
    describe("\nno line\n%lx\n-1 -1\n0 %lx elsewhere%s\n", "");
    describe("%lx %lx %100000s\n", "too long");
}

int main(int argc, char **argv)
{
    const char *way = argv[argc - 1];
    int is_late = strcmp(way, "late") == 0, are_twins = strcmp(way, "twins") == 0;
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    puts(path);
    unlink(path);
    code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    add_junk();
    for (int which = 0; which < 2; which++) {
        generate((char)(are_twins ? 0 : which));
        if (!is_late)
            describe("%lx %lx %s\n", which ? "second one" : "first é");
        if (are_twins)
            usleep(5000); /* hprof looks at the map once a millisecond */
        for (int i = 0; i < 100; i++) {
            free(kept[which]);
            call(which);
        }
    }
    if (is_late)
        describe("0x%016lx 0x%016lx %s\r\n", "second one");
    if (strcmp(way, "old") == 0)
        return utimensat(AT_FDCWD, path, (struct timespec[]){{0}, {time(NULL) - 3600, 0}}, 0);
    if (strcmp(way, "foreign") == 0)
        return chown(path, 65534, 65534);
    if (strcmp(way, "none") == 0)
        return unlink(path);
    if (strcmp(way, "fifo") == 0)
        return unlink(path) || mkfifo(path, 0600);
    return 0;
}
