/* Gives a thread a heap when it first needs one, and takes it back when the thread ends. */
#pragma once

#include "malloc/threads/registry.h"

struct heap *thread_attach(void);
struct heap *thread_attach_to_free(void);

/* Both give NULL for a thread that has ended, or when out of memory. */
static inline struct heap *thread_heap(void)
{
    return LIKELY(current_heap != &no_heap) ? current_heap : thread_attach();
}

static inline struct heap *thread_heap_to_free(void)
{
    return LIKELY(current_heap != &no_heap) ? current_heap : thread_attach_to_free();
}

/* The periodic work of a thread, at each step of its byte countdown. */
void thread_step(struct heap *heap);
