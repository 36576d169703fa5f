/* Checks itself again and again while other threads sleep, and prints how many sleeps failed. */
#define _GNU_SOURCE
#include "../leaks/case.h"

#include <dlfcn.h>
#include <hprof.h>
#include <stdatomic.h>

enum { SLEEPERS = 16, CHECKS = 400, SLEEP_SECONDS = 1000 };

static atomic_int interrupted;

static void *sleep_on(void *unused)
{
    while (sleep(SLEEP_SECONDS))
        interrupted++;
    return unused;
}

int main(void)
{
    for (int i = 0; i < SLEEPERS; i++)
        REQUIRE(pthread_create(&(pthread_t){0}, NULL, sleep_on, NULL) == 0);
    __typeof__(hprof_check_leaks) *check = dlsym(RTLD_DEFAULT, "hprof_check_leaks");
    for (int i = 0; i < CHECKS; i++)
        REQUIRE(check(&(struct hprof_leaks){0}) == 0);
    printf("%d interrupted\n", interrupted);
    return 0;
}
