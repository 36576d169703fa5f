/* Prints how many page faults the child of a threaded process has had by its exec, with a small
 * heap and then with a big one full of holes. The argument is how often the child allocates. */
#include "../leaks/case.h"

#include <sys/resource.h>
#include <sys/wait.h>

enum { BLOCKS = 3000000, BLOCK_BYTES = 32 };

static void *sleeper(void *unused)
{
    sleep_for_ever();
}

static void count_faults_of_child(int allocations)
{
    if (fork() == 0) {
        struct rusage usage;
        while (allocations-- > 0)
            free(sink = malloc(1));
        getrusage(RUSAGE_SELF, &usage);
        dprintf(STDOUT_FILENO, "%ld\n", usage.ru_minflt);
        execlp("true", "true", NULL);
        _exit(1);
    }
    wait(NULL);
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 2);
    unsetenv("LD_PRELOAD");
    start_thread(sleeper, NULL);
    count_faults_of_child(atoi(argv[1]));
    void **blocks = malloc(BLOCKS * sizeof *blocks);
    for (int i = 0; i < BLOCKS; i++)
        blocks[i] = malloc(BLOCK_BYTES);
    for (int i = 0; i < BLOCKS; i += 2)
        free(blocks[i]);
    count_faults_of_child(atoi(argv[1]));
    sink = blocks;
    return 0;
}
