/* Allocates from many stacks, and then counts how many of its own steps a checkpoint spans. */
#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

typedef void step(unsigned path, int depth);
extern step *steps[4];

#define STEP(n)                                                      \
    __attribute__((noinline)) void step##n(unsigned path, int depth) \
    {                                                                \
        static void *volatile block;                                 \
        if (depth)                                                   \
            steps[path & 3](path >> 2, depth - 1);                   \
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

/* Prints the most steps that one write spanned while the heap grew fast, without a pause. */
static int grow(void)
{
    enum { BLOCK_BYTES = 64 * 1024, BLOCKS = 440 };
    static void *volatile blocks[BLOCKS];
    while (is_being_written())
        usleep(1000);
    int spanned = 0, most = 0;
    for (int i = 0; i < BLOCKS; i++) {
        blocks[i] = malloc(BLOCK_BYTES);
        spanned = is_being_written() ? spanned + 1 : 0;
        most = spanned > most ? spanned : most;
    }
    printf("%d\n", most);
    return blocks[0] == NULL;
}

int main(int argc, char **argv)
{
    for (unsigned path = 0; path < 100000; path++)
        step0(path, 12);
    if (argc > 1 && !strcmp(argv[1], "forks"))
        return print_faults_of_a_child();
    if (argc > 1 && !strcmp(argv[1], "grows"))
        return grow();
    for (int waited_ms = 0; waited_ms < 20000 && is_being_written(); waited_ms++)
        usleep(1000);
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
