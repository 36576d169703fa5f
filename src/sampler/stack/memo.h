/* Captures a stack by reusing the outer frames of the thread's previous one.
 * Lock-free: safe from any thread, in signal handlers and across fork. */
#pragma once

#include "base/arch/arch.h"
#include "sampler/stack/table.h"

/* Returns STACK_UNSAMPLED_ID if no memo is free. */
stack_id memo_capture(const struct call_site *site);
