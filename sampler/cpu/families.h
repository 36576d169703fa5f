/* Numbers the start routines of threads; tally.h says what for. Lock-free: safe from any thread. */
#pragma once

#include <stdint.h>

/* CPU_FAMILY_OF_THE_REST once all the numbers below it are taken. */
unsigned cpu_family_of(uintptr_t routine);

/* 0 for family 0 and for the rest. */
uintptr_t cpu_family_routine(unsigned family);
