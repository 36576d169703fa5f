/* The stack counters in gperftools' text forms, each followed by the process's mappings.
 * Any thread may call these, with 16 KiB of stack; signal handlers may not. No lock is held, so the
 * sink may allocate. What it allocates is not sampled. */
#pragma once

#include <stddef.h>

typedef void heap_text_sink(const char *text, size_t bytes, void *context);

/* GetHeapProfile's form, `@ heapprofile`: a line for each stack, with values already scaled. */
void heap_text_exact(heap_text_sink *sink, void *context);

/* GetHeapSample's form, `@ heap_v2/INTERVAL`: a line for each live sample, for the reader to scale.
 * The samples of one stack all show at their mean size. Without TCMALLOC_SAMPLE_PARAMETER, a
 * warning comes first and there are no samples. */
void heap_text_sampled(heap_text_sink *sink, void *context);
