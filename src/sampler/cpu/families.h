/* Numbers the start routines of threads; tally.h says what for. Lock-free: safe from any thread. */
#pragma once

#include <stdint.h>

/* 0 once all the numbers below CPU_FAMILIES are taken. */
unsigned cpu_family_of(uintptr_t routine);

uintptr_t cpu_family_routine(unsigned family);
