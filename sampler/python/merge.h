/* Puts the calling thread's Python frames in their places among its native frames.
 * As safe as the captures of sampler/stack/capture.h, which call it once python_is_loaded. */
#pragma once

#include "base/arch/arch.h"
#include "sampler/stack/stack_id.h"

#include <ucontext.h>

/* `native` was captured just now, from either the site or the context. It is also the result if
 * the thread has no Python frames, or they cannot be read. */
stack_id python_merge(stack_id native, const struct call_site *site, const ucontext_t *context);
