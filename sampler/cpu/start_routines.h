/* Numbers the start routines of threads; sample_table.h says what for. Lock-free: safe from any
 * thread. */
#pragma once

#include <stdint.h>

/* CPU_OTHER_ROUTINES_ID once all the numbers below it are taken. */
unsigned cpu_routine_id(uintptr_t routine);

/* 0 for id 0 and for CPU_OTHER_ROUTINES_ID. */
uintptr_t cpu_routine_address(unsigned routine_id);
