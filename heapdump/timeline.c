#include "heapdump/timeline.h"

#include "base/lock.h"
#include "base/numbers.h"

#include <inttypes.h>
#include <stdio.h>

static struct {
    struct lock lock; /* only ever tried */
    /* The last span's end and highest size again, for reading without the lock. */
    _Atomic int64_t last_end_ns;
    _Atomic uint64_t last_highest_bytes;
    int64_t start_ns, span_ns;
    size_t used;
    uint64_t highest_bytes[TIMELINE_SPANS];
} timeline;

static int64_t end_of_last_span_ns(void)
{
    return timeline.start_ns + (int64_t)timeline.used * timeline.span_ns;
}

static void set_last_span(uint64_t highest_bytes)
{
    timeline.highest_bytes[timeline.used - 1] = highest_bytes;
    atomic_store_explicit(&timeline.last_highest_bytes, highest_bytes, memory_order_relaxed);
    atomic_store_explicit(&timeline.last_end_ns, end_of_last_span_ns(), memory_order_relaxed);
}

void timeline_restart(int64_t now_ns, uint64_t live_bytes)
{
    timeline.start_ns = now_ns;
    timeline.span_ns = NS_PER_MS;
    timeline.used = 1;
    set_last_span(live_bytes);
    /* After a fork, its holder may be gone. */
    lock_release(&timeline.lock);
}

static void merge_neighbours(void)
{
    for (size_t span = 0; span < TIMELINE_SPANS / 2; span++)
        timeline.highest_bytes[span] =
            size_max(timeline.highest_bytes[2 * span], timeline.highest_bytes[2 * span + 1]);
    timeline.used = TIMELINE_SPANS / 2;
    timeline.span_ns *= 2;
}

static void advance(int64_t now_ns, uint64_t earlier_bytes, uint64_t live_bytes)
{
    while (now_ns >= end_of_last_span_ns()) {
        if (timeline.used == TIMELINE_SPANS)
            merge_neighbours();
        timeline.highest_bytes[timeline.used++] = earlier_bytes;
    }
    set_last_span(size_max(timeline.highest_bytes[timeline.used - 1], live_bytes));
}

bool timeline_is_news(int64_t now_ns, uint64_t live_bytes)
{
    return now_ns >= atomic_load_explicit(&timeline.last_end_ns, memory_order_relaxed) ||
           live_bytes > atomic_load_explicit(&timeline.last_highest_bytes, memory_order_relaxed);
}

void timeline_note(int64_t now_ns, uint64_t earlier_bytes, uint64_t live_bytes)
{
    if (!timeline_is_news(now_ns, live_bytes) || !lock_try(&timeline.lock))
        return;
    advance(now_ns, earlier_bytes, live_bytes);
    lock_release(&timeline.lock);
}

static char *append_point(char *end, const char *limit, int64_t ns, uint64_t bytes)
{
    return end + snprintf(end, limit - end, "%" PRId64 ":%" PRIu64 " ", ns / NS_PER_MS, bytes);
}

void timeline_format(int64_t now_ns, uint64_t live_bytes, char text[TIMELINE_TEXT_BYTES])
{
    /* A handler may have interrupted the holder, and reading without the lock does no harm. */
    bool locked = lock_try(&timeline.lock);
    if (locked)
        advance(now_ns, live_bytes, live_bytes);
    const char *limit = text + TIMELINE_TEXT_BYTES;
    const uint64_t *highest = timeline.highest_bytes;
    size_t used = timeline.used;
    int64_t span_ns = timeline.span_ns, elapsed_ns = now_ns - timeline.start_ns;
    char *end = text;
    for (size_t span = 0; span < used && (int64_t)span * span_ns <= elapsed_ns; span++) {
        bool inside_plateau = span > 0 && span + 1 < used && highest[span - 1] == highest[span] &&
                              highest[span + 1] == highest[span];
        if (!inside_plateau)
            end = append_point(end, limit, (int64_t)span * span_ns, highest[span]);
    }
    append_point(end, limit, elapsed_ns, live_bytes)[-1] = '\0';
    if (locked)
        lock_release(&timeline.lock);
}
