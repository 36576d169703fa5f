/* For programs that count their own allocations. They print without allocating. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#if defined(__clang__)
#define SITE __attribute__((noinline))
#else
#define SITE __attribute__((noinline, noipa))
#endif

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

/* Makes a block escape, and keeps the call that made it from being a tail call. */
static inline __attribute__((always_inline)) void *keep(void *block)
{
    if (!block)
        abort();
    __asm__ volatile("" : : "r"(block) : "memory");
    return block;
}

static inline void check(int condition)
{
    if (!condition)
        abort();
}

#define SAY(...)                                                             \
    do {                                                                     \
        char line[256];                                                      \
        check(write(1, line, snprintf(line, sizeof line, __VA_ARGS__)) > 0); \
    } while (0)

struct scenario {
    const char *name;
    void (*run)(size_t argument);
};

/* The command line is SCENARIO [NUMBER]. The list ends with an empty entry. */
static inline int run_scenario(const struct scenario *scenario, int argc, char **argv)
{
    for (; argc > 1 && scenario->name; scenario++) {
        if (strcmp(scenario->name, argv[1]) == 0) {
            scenario->run(argc > 2 ? strtoul(argv[2], NULL, 0) : 0);
            return 0;
        }
    }
    return 2;
}
