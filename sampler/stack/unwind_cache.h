/* Captures a stack by reusing the outer frames of the thread's previous one.
 * Lock-free: safe from any thread, in signal handlers and across fork. */
#pragma once

#include "base/arch/arch.h"
#include "sampler/stack/table.h"

#include <ucontext.h>

/* Both return STACK_UNSAMPLED_ID if no cache is free. */
stack_id unwind_cache_capture(const struct call_site *site);
stack_id unwind_cache_capture_signal(const ucontext_t *context);
