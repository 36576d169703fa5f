/* One thread ends past libc as another starts past hprof, so that the number of threads stays the
 * same. Prints whether the new one gets a timer. */
#define _GNU_SOURCE
#include "past_wrappers.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { PATIENCE_SECONDS = 5 };

static atomic_int hidden_id;

static void *end_by_system_call(void *unused)
{
    syscall(SYS_exit, 0);
    return unused;
}

static void *stay(void *unused)
{
    hidden_id = gettid();
    pause();
    return unused;
}

static bool has_timer(int id)
{
    char wanted[100];
    snprintf(wanted, sizeof wanted, "notify: signal/tid.%d\n", id);
    FILE *list = fopen("/proc/self/timers", "r");
    bool is_found = false;
    for (char line[100]; !is_found && fgets(line, sizeof line, list);)
        is_found = strcmp(line, wanted) == 0;
    fclose(list);
    return is_found;
}

int main(void)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, end_by_system_call, NULL) || pthread_join(thread, NULL) ||
        libc_pthread_create(&thread, NULL, stay, NULL))
        return 2;
    while (!has_timer(hidden_id) && clock() < PATIENCE_SECONDS * CLOCKS_PER_SEC) {
    }
    puts(has_timer(hidden_id) ? "found" : "missed");
    return 0;
}
