/* Starts and stops the profiler over and over in the working folder, among threads that run already
 * and others that come and go. Then profiles labelled work into "last". */
#define _GNU_SOURCE
#include "../host/host.h"

#include <dlfcn.h>
#include <hprof.h>
#include <pthread.h>
#include <stdatomic.h>

#define CALL(function, ...) ((__typeof__(&(function)))dlsym(RTLD_DEFAULT, #function))(__VA_ARGS__)

static atomic_int churn_is_over, last_has_started;

static void *brief(void *unused)
{
    return unused;
}

static void *churn(void *unused)
{
    while (!churn_is_over) {
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, brief, NULL) == 0 && pthread_join(thread, NULL) == 0);
    }
    return unused;
}

__attribute__((noinline)) void *veteran(void *unused)
{
    while (!last_has_started)
        CHECK(usleep(1000) == 0);
    CALL(hprof_set_label, "job", "old");
    burn_ms(300);
    return unused;
}

static void restart(int times)
{
    for (int i = 0; i < times; i++) {
        CHECK(CALL(hprof_start, HPROF_CPU, "early") == 0);
        burn_ms(3);
        CHECK(CALL(hprof_stop, HPROF_CPU) == 0);
    }
}

int main(void)
{
    restart(5);
    pthread_t old, churner;
    CHECK(pthread_create(&old, NULL, veteran, NULL) == 0);
    CHECK(pthread_create(&churner, NULL, churn, NULL) == 0);
    restart(20);
    churn_is_over = 1;
    pthread_join(churner, NULL);

    CHECK(CALL(hprof_start, HPROF_CPU, "last") == 0);
    last_has_started = 1;
    burn_ms(100);
    pthread_join(old, NULL);
    CHECK(CALL(hprof_stop, HPROF_CPU) == 0);
    FILE *timers = fopen("/proc/self/timers", "r");
    CHECK(!timers || getc(timers) == EOF);
    return 0;
}
