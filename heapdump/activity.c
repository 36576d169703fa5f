#include "heapdump/activity.h"

#include "heapdump/stack_counters.h"
#include "heapdump/timeline.h"

#include <stdatomic.h>

enum { HEARD_GROWTH_SHARE = 64 };

static activity_listener *_Atomic listener;
static atomic_bool listener_hears_all;

void activity_begin(activity_listener *new_listener, bool hears_all)
{
    timeline_restart(timeline_now_ns(), stack_counters_read_totals().live / WEIGHT_ONE);
    listener_hears_all = hears_all;
    listener = new_listener;
}

void activity_begin_again(void)
{
    activity_begin(listener, listener_hears_all);
}

void activity_end(void)
{
    listener = NULL;
}

bool activity_is_on(void)
{
    return atomic_load_explicit(&listener, memory_order_relaxed) != NULL;
}

void activity_note_change(int64_t added_weight)
{
    static _Atomic int64_t last_tick_ns;
    static _Atomic uint64_t next_heard_live;
    /* Pairs with activity_begin. */
    activity_listener *notify = atomic_load_explicit(&listener, memory_order_acquire);
    if (!notify)
        return;
    int64_t now_ns = timeline_now_ns();
    bool has_ticked = now_ns != atomic_load_explicit(&last_tick_ns, memory_order_relaxed);
    if (has_ticked)
        atomic_store_explicit(&last_tick_ns, now_ns, memory_order_relaxed);
    uint64_t live = added_weight > 0 ? stack_counters_read_totals().live : 0;
    /* Most samples end here, having written nothing that threads share. */
    if (!has_ticked && !listener_hears_all && !timeline_is_news(now_ns, live / WEIGHT_ONE) &&
        live <= atomic_load_explicit(&next_heard_live, memory_order_relaxed))
        return;
    live = stack_counters_read_totals().live;
    atomic_store_explicit(&next_heard_live, live + live / HEARD_GROWTH_SHARE, memory_order_relaxed);
    int64_t earlier = (int64_t)live - added_weight;
    timeline_note(now_ns, earlier > 0 ? earlier / WEIGHT_ONE : 0, live / WEIGHT_ONE);
    notify();
}
