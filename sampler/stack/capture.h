/* Captures call stacks without frame pointers, leaving out hprof's own frames.
 * The captures are safe from any thread and in signal handlers, keep errno, never call malloc and
 * take a few hundred bytes of the caller's stack. */
#pragma once

#include "base/arch/arch.h"
#include "sampler/stack/table.h"

#include <stdbool.h>
#include <ucontext.h>

/* Loads libunwind, the first time. Any thread may call it, but no signal handler; it allocates, so
 * pause sampling around it. Returns NULL, or why it failed. Captures work without it, but have to
 * guess their way across the rare frames with complex rules. */
const char *stack_capture_start(void);

/* Whether an allocation made at this site may call stack_capture_start:
 * libc is set up, and the dynamic loader is not the one who allocates. */
bool stack_capture_can_start(const struct call_site *site);

/* Keep other threads out of libunwind, whose lock the child would inherit. The forking thread can
 * still capture. The second is for parent and child alike. */
void stack_capture_before_fork(void);
void stack_capture_after_fork(void);

/* The site must belong to a call that has not returned, on the calling thread. */
stack_id stack_capture(const struct call_site *site);

/* The stack that a signal interrupted, from the handler's third argument. */
stack_id stack_capture_signal(const ucontext_t *context);

/* Like backtrace(): plain return addresses, leaf first. They return how many they stored. */
size_t stack_capture_pcs(const struct call_site *site, size_t skip, void **pcs, size_t capacity);
size_t stack_capture_signal_pcs(const ucontext_t *context, size_t skip, void **pcs,
                                size_t capacity);
