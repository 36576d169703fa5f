#include "sampler/cpu/families.h"

#include "sampler/cpu/tally.h"

#include <stdatomic.h>

static atomic_uintptr_t routines[CPU_FAMILIES];

unsigned cpu_family_of(uintptr_t routine)
{
    for (unsigned family = 1; family < CPU_FAMILY_OF_THE_REST; family++) {
        uintptr_t found = routines[family];
        if (!found && atomic_compare_exchange_strong(&routines[family], &found, routine))
            return family;
        if (found == routine)
            return family;
    }
    return CPU_FAMILY_OF_THE_REST;
}

uintptr_t cpu_family_routine(unsigned family)
{
    return routines[family];
}
