/* Heaps with a known shape over time. */
#include "site.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>

enum { MAX_BLOCKS = 8192 };

static void *blocks[MAX_BLOCKS];

SITE void *steady(size_t size)
{
    return keep(malloc(size));
}

SITE void *spike(size_t size)
{
    return keep(malloc(size));
}

SITE void *late(size_t size)
{
    return keep(malloc(size));
}

static void peak(size_t mebibytes)
{
    steady(MIB);
    for (size_t index = 0; index < mebibytes; index++)
        blocks[index] = spike(MIB);
    for (size_t index = 0; index < mebibytes; index++)
        free(blocks[index]);
    usleep(50000);
    late(2 * MIB);
}

static void double_thrice(size_t size)
{
    void *block = steady(size);
    for (int step = 1; step <= 3; step++)
        block = keep(realloc(block, size << step));
    free(block);
}

static void append(size_t steps)
{
    void *block = NULL;
    for (size_t step = 1; step <= steps; step++)
        block = keep(realloc(block, 16 * MIB + 100 * step));
    free(block);
}

static void churn(size_t mebibytes)
{
    for (size_t index = 0; index < mebibytes; index++)
        free(spike(MIB));
}

/* Untouched, so it takes address space only. */
static void grow(size_t hundreds_of_mebibytes)
{
    while (hundreds_of_mebibytes--)
        steady(100 * MIB);
}

static void trickle(size_t milliseconds)
{
    for (; milliseconds >= 10; milliseconds -= 10) {
        steady(100);
        usleep(10000);
    }
}

static void trickle_until_killed(size_t milliseconds)
{
    trickle(milliseconds);
    raise(SIGKILL);
}

static void fork_child(size_t unused)
{
    (void)unused;
    steady(3000);
    void *inherited = steady(500);
    free(spike(MIB));
    pid_t child = fork();
    if (child == 0) {
        free(inherited);
        late(70);
        exit(0);
    }
    int status = 1;
    check(waitpid(child, &status, 0) == child && status == 0);
    SAY("%d\n", child);
}

static void exec_self(size_t mebibytes)
{
    churn(mebibytes);
    execl("/proc/self/exe", "lifetime", "peak", "0", NULL);
    abort();
}

/* 16 MiB in blocks, 64 MiB outside malloc, and a block that is never touched. */
static void resident(size_t unused)
{
    (void)unused;
    for (size_t index = 0; index < 4096; index++)
        keep(memset(steady(4 * KIB), 1, 4 * KIB));
    keep(calloc(1, 80 * MIB));
    void *outside = mmap(0, 64 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    check(outside != MAP_FAILED);
    keep(memset(outside, 1, 64 * MIB));
}

/* Prints its resident pages after each tenth of the rounds. */
static void serve(size_t rounds)
{
    for (size_t round = 1; round <= rounds; round++) {
        size_t slot = round * 7919 % MAX_BLOCKS;
        free(blocks[slot]);
        blocks[slot] = slot % 2 ? steady(slot % 500) : late(slot % 500);
        if (round % (rounds / 10) == 0) {
            char text[64];
            FILE *file = keep(fopen("/proc/self/statm", "r"));
            check(fscanf(file, "%*s %63s", text) == 1);
            fclose(file);
            SAY("%s\n", text);
        }
    }
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"peak", peak},       {"double", double_thrice},
        {"append", append},   {"churn", churn},
        {"grow", grow},       {"trickle", trickle},
        {"fork", fork_child}, {"killed", trickle_until_killed},
        {"exec", exec_self},  {"resident", resident},
        {"serve", serve},     {0},
    };
    return run_scenario(scenarios, argc, argv);
}
