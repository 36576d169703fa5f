/* Captures call stacks without frame pointers, leaving out hprof's own frames.
 * The captures are safe from any thread and in signal handlers, keep errno, never call malloc and
 * take a few hundred bytes of the caller's stack. */
#pragma once

#include "base/arch/arch.h"
#include "sampler/stack/table.h"

#include <stdbool.h>
#include <ucontext.h>

/* The site must belong to a call that has not returned, on the calling thread. */
stack_id stack_capture(const struct call_site *site);
/* The same without Python's frames, so that the return addresses decide the result. */
stack_id stack_capture_native(const struct call_site *site);

/* The stack that a signal interrupted, from the handler's third argument. */
stack_id stack_capture_signal(const ucontext_t *context);
/* Without Python's frames, so the context may be another thread's. */
stack_id stack_capture_signal_native(const ucontext_t *context);

/* Like backtrace(): plain return addresses, leaf first. They return how many they stored. */
size_t stack_capture_pcs(const struct call_site *site, size_t skip, void **pcs, size_t capacity);
size_t stack_capture_signal_pcs(const ucontext_t *context, size_t skip, void **pcs,
                                size_t capacity);
