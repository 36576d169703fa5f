/* Allocates from many stacks, and then counts how many of its own steps a checkpoint spans. */
#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

typedef void step(unsigned path, int depth);
extern step *steps[4];

static size_t keeps_bytes;

#define STEP(n)                                                      \
    __attribute__((noinline)) void step##n(unsigned path, int depth) \
    {                                                                \
        static void *volatile block;                                 \
        if (depth)                                                   \
            steps[path & 3](path >> 2, depth - 1);                   \
        else if (keeps_bytes)                                        \
            block = malloc(keeps_bytes);                             \
        else                                                         \
            free(block = malloc(100));                               \
        __asm__ volatile("# " #n ::: "memory");                      \
    }
STEP(0) STEP(1) STEP(2) STEP(3) step *steps[4] = {step0, step1, step2, step3};

static int is_being_written(void)
{
    int found = 0;
    DIR *folder = opendir(".");
    for (struct dirent *entry; (entry = readdir(folder));)
        found |= strstr(entry->d_name, ".tmp") != NULL;
    closedir(folder);
    return found;
}

static int print_faults_of_a_child(void)
{
    struct rusage usage = {0};
    if (fork() == 0)
        exit(0);
    wait3(NULL, 0, &usage);
    printf("%ld\n", usage.ru_minflt);
    return 0;
}

static void *volatile kept;

__attribute__((noinline)) void keep_two_thirds(void)
{
    kept = malloc(2 << 20);
}

__attribute__((noinline)) void keep_one_third(void)
{
    kept = malloc(1 << 20);
}

static int is_past_first_checkpoint(void)
{
    struct stat status;
    return stat("heap.0001.heap", &status) == 0 && status.st_size > 100000;
}

static void await_first_checkpoint(void)
{
    for (int waited_ms = 0; waited_ms < 20000 && !is_past_first_checkpoint(); waited_ms++)
        usleep(1000);
}

static void await_end_of_writing(void)
{
    for (int waited_ms = 0; waited_ms < 20000 && is_being_written(); waited_ms++)
        usleep(1000);
}

/* The heap is large when a whole dump begins, and small while that reads its stacks. */
static int dip(void)
{
    await_first_checkpoint();
    free(kept = malloc(120 << 20));
    await_end_of_writing();
    kept = malloc(120 << 20);
    return raise(SIGKILL);
}

/* Grows by so many MiB, in far fewer steps than a whole dump has slices. Prints whether one is
 * still being written, and is then killed at once, or after that dump. */
static int grow(int mebibytes, const char *ending)
{
    await_first_checkpoint();
    if (strstr(ending, "without-rights") && setuid(65534) != 0)
        return 1;
    if (strstr(ending, "in-child") && fork() != 0)
        return wait(NULL) < 0;
    for (int grown = 0; grown < mebibytes; grown += 3) {
        keep_two_thirds();
        keep_one_third();
    }
    printf("%d\n", !strcmp(ending, "at-once") && is_being_written());
    fflush(stdout);
    if (!strcmp(ending, "blocks"))
        getchar();
    for (int waited_ms = 0; !strstr(ending, "at-once") && waited_ms < 1000; waited_ms++)
        usleep(1000);
    return strstr(ending, "exits") ? 0 : raise(SIGKILL);
}

/* Two sites in turn, in many stacks that each keep a small block, and then one jump. */
__attribute__((noinline)) int keep_many(void)
{
    for (unsigned path = 0; path < 100000; path++) {
        keeps_bytes = path % 2 ? 60 : 180;
        steps[path % 2](path / 2, 12);
    }
    kept = malloc(20 << 20);
    return raise(SIGKILL);
}

int main(int argc, char **argv)
{
    if (argc > 1 && !strcmp(argv[1], "keeps"))
        return keep_many();
    for (unsigned path = 0; path < 100000; path++)
        step0(path, 12);
    if (argc > 1 && !strcmp(argv[1], "forks"))
        return print_faults_of_a_child();
    if (argc > 3 && !strcmp(argv[1], "grows"))
        return grow((int)strtol(argv[2], NULL, 10), argv[3]);
    if (argc > 1 && !strcmp(argv[1], "dips"))
        return dip();
    await_end_of_writing();
    int spanned = 0;
    for (int waited_ms = 0; waited_ms < 20000; waited_ms++) {
        if (is_being_written())
            spanned++;
        else if (spanned)
            break;
        usleep(1000);
    }
    printf("%d\n", spanned);
    return 0;
}
