#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { MIB = 1 << 20 };

static inline size_t resident_mib(void)
{
    size_t pages;
    FILE *statm = fopen("/proc/self/statm", "r");
    if (!statm || fscanf(statm, "%*u %zu", &pages) != 1)
        abort();
    fclose(statm);
    return pages * getpagesize() / MIB;
}
