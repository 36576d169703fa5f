#include "sampler/cpu/start_routines.h"

#include "sampler/cpu/sample_table.h"

#include <stdatomic.h>

static atomic_uintptr_t routines[CPU_ROUTINE_IDS];

unsigned cpu_routine_id(uintptr_t routine)
{
    for (unsigned routine_id = 1; routine_id < CPU_OTHER_ROUTINES_ID; routine_id++) {
        uintptr_t found = routines[routine_id];
        if (!found && atomic_compare_exchange_strong(&routines[routine_id], &found, routine))
            return routine_id;
        if (found == routine)
            return routine_id;
    }
    return CPU_OTHER_ROUTINES_ID;
}

uintptr_t cpu_routine_address(unsigned routine_id)
{
    return routines[routine_id];
}
