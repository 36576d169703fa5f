/* Heap size over time, in fixed memory: a row of equal spans, each with its highest size. When the
 * row is full, neighbours merge. Safe from any thread and in signal handlers; a size noted while
 * another thread merges may be missed. */
#pragma once

#include "base/os/os.h"

#include <stdint.h>

enum {
    TIMELINE_SPANS = 256,
    /* Two 20-digit numbers and their separators, for each span and for the present. */
    TIMELINE_TEXT_BYTES = (TIMELINE_SPANS + 1) * 42 + 1,
};

/* Coarse, because every sample reads it. */
static inline int64_t timeline_now_ns(void)
{
    return os_clock_ns(CLOCK_MONOTONIC_COARSE);
}

void timeline_restart(int64_t now_ns, uint64_t live_bytes);
/* Whether a span has ended, or the heap has outgrown the present one's highest size. */
bool timeline_is_news(int64_t now_ns, uint64_t live_bytes);
/* The heap had `earlier_bytes` from the previous note until now. */
void timeline_note(int64_t now_ns, uint64_t earlier_bytes, uint64_t live_bytes);

/* MILLISECONDS:BYTES pairs, ending with the present. Needs a side stack's room. */
void timeline_format(int64_t now_ns, uint64_t live_bytes, char text[TIMELINE_TEXT_BYTES]);
