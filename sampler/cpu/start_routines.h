/* Numbers the start routines of threads, so that each has its own pool in sample_table.h. This
 * pays: with one pool for all, a program that mixes threads of 0.2 ms and 15 ms has a third of the
 * short ones' time charged to the long ones. Lock-free: safe from any thread. */
#pragma once

#include <stdint.h>

/* CPU_OTHER_ROUTINES_ID once all the numbers below it are taken. */
unsigned cpu_routine_id(uintptr_t routine);

/* 0 for id 0 and for CPU_OTHER_ROUTINES_ID. */
uintptr_t cpu_routine_address(unsigned routine_id);
