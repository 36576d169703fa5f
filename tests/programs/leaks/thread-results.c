// leaks: 70 bytes in 3 blocks from leak_argument
// The arguments of ended threads are lost, and so is a result that was joined; an unjoined result is not.
#include "case.h"

#include <dirent.h>

static void *worker(void *argument)
{
    return malloc(*(size_t *)argument);
}

NOINLINE pthread_t leak_argument(size_t result_bytes)
{
    size_t *argument = malloc(30);
    *argument = result_bytes;
    return start_thread(worker, argument);
}

HELPER int count_threads(void)
{
    DIR *tasks = opendir("/proc/self/task");
    int count = 0;
    while (readdir(tasks))
        count++;
    closedir(tasks);
    return count;
}

int main(void)
{
    int at_start = count_threads();
    leak_argument(500);
    pthread_join(leak_argument(10), NULL);
    while (count_threads() > at_start)
        usleep(1000);
    scrub();
    return 0;
}
