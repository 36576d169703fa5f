/* Stacks as plain return addresses, for programs that ask for them. Any thread; keeps errno. */
#pragma once

#include "base/arch/arch.h"

/* Negative numbers count as 0. Returns how many addresses it stored. */
int stack_trace_from(const struct call_site *site, void **pcs, int capacity, int skip);
