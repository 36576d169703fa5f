/* The part of Criterion that a file of unit tests needs to run under an emulator. Criterion itself
 * executes a new program for each test, which an emulated program cannot do; this only forks. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define cr_assert(condition, ...)                                                     \
    do {                                                                              \
        if (!(condition)) {                                                           \
            fprintf(stderr, "%s:%d: not true: %s\n", __FILE__, __LINE__, #condition); \
            _exit(EXIT_FAILURE);                                                      \
        }                                                                             \
    } while (0)
#define cr_assert_not(condition, ...) cr_assert(!(condition))
#define cr_assert_null(pointer, ...) cr_assert((pointer) == NULL)
#define cr_assert_not_null(pointer, ...) cr_assert((pointer) != NULL)
#define cr_assert_eq(a, b, ...) cr_assert((a) == (b))
#define cr_assert_neq(a, b, ...) cr_assert((a) != (b))
#define cr_assert_lt(a, b, ...) cr_assert((a) < (b))
#define cr_assert_leq(a, b, ...) cr_assert((a) <= (b))
#define cr_assert_gt(a, b, ...) cr_assert((a) > (b))
#define cr_assert_geq(a, b, ...) cr_assert((a) >= (b))

struct test_suite {
    void (*init)(void);
    unsigned timeout;
};

static int failed_tests;

static void run_test(const struct test_suite *suite, const char *name, void (*test)(void))
{
    pid_t child = fork();
    if (child == 0) {
        alarm(suite->timeout);
        if (suite->init)
            suite->init();
        test();
        _exit(EXIT_SUCCESS);
    }
    int status = -1;
    waitpid(child, &status, 0);
    failed_tests += status != 0;
    fprintf(stderr, "%s %s\n", status ? "FAILED" : "passed", name);
}

#define TestSuite(suite, ...) static const struct test_suite suite##_suite = {__VA_ARGS__}

/* A tentative definition, since a suite need not be declared. */
#define Test(suite, name)                                     \
    static const struct test_suite suite##_suite;             \
    static void name(void);                                   \
    __attribute__((constructor)) static void run_##name(void) \
    {                                                         \
        run_test(&suite##_suite, #name, name);                \
    }                                                         \
    static void name(void)

int main(void)
{
    return failed_tests ? EXIT_FAILURE : EXIT_SUCCESS;
}
