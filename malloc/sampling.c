#include "malloc/sampling.h"

#include "malloc/threads/gate.h"
#include "malloc/threads/thread.h"

enum { STEP_BYTES = CLASS_TABLE_MAX_BYTES };
/* Far enough never to be reached, and small enough for sums not to overflow. */
#define NEVER_BYTES (INT64_MAX / 2)

/* Written under the registry's lock, with release stores that pair with the acquire loads below. */
const struct malloc_observer *_Atomic sampling_observer;
const struct malloc_listener *_Atomic sampling_listener;

/* Counts the times that cached sites became doubtful, under the registry's lock. */
static uint32_t site_unloads;

static const struct malloc_observer *load_observer(void)
{
    return atomic_load_explicit(&sampling_observer, memory_order_acquire);
}

const struct malloc_listener *sampling_active_listener(void)
{
    return sampling_pauses ? NULL : atomic_load_explicit(&sampling_listener, memory_order_acquire);
}

static void close_fast_paths_and_unlock(void)
{
    for (struct heap *heap = registry_first(); heap; heap = heap->next)
        heap_close_fast_paths(heap);
    locks_release(registry_lock());
}

void malloc_observe(const struct malloc_observer *observer)
{
    locks_acquire(registry_lock());
    /* While every block was sampled, the finder saw no calls. */
    const struct malloc_observer *old = load_observer();
    site_unloads += old && !old->next_point;
    atomic_store_explicit(&sampling_observer, observer, memory_order_release);
    close_fast_paths_and_unlock();
}

void malloc_listen(const struct malloc_listener *listener)
{
    locks_acquire(registry_lock());
    site_unloads++;
    atomic_store_explicit(&sampling_listener, listener, memory_order_release);
    close_fast_paths_and_unlock();
}

void malloc_keep_sites(site_finder *finder, site_refiner *refiner)
{
    locks_acquire(registry_lock());
    atomic_store_explicit(&sites_refiner, refiner, memory_order_relaxed);
    atomic_store_explicit(&sites_finder, finder, memory_order_relaxed);
    close_fast_paths_and_unlock();
}

void malloc_forget_sites(void)
{
    locks_acquire(registry_lock());
    site_unloads++;
    close_fast_paths_and_unlock();
}

void malloc_pause_sampling(void)
{
    sampling_pauses++;
}

void malloc_resume_sampling(void)
{
    sampling_pauses--;
}

static void clear_countdown(struct heap *heap)
{
    heap->countdown_bytes = heap->sited_countdown_bytes = 0;
}

static size_t counted_down_bytes(const struct heap *heap)
{
    return heap->plan.armed_bytes - heap->countdown_bytes - heap->sited_countdown_bytes;
}

void malloc_redraw_sample_point(void)
{
    struct heap *heap = current_heap;
    if (heap == &no_heap)
        return;
    clear_countdown(heap);
    atomic_store_explicit(&heap->plan_is_stale, true, memory_order_relaxed);
}

uint64_t malloc_thread_clock_bytes(void)
{
    static __thread uint64_t readings; /* without a heap, nothing is known to be the same moment */
    const struct heap *heap = current_heap;
    if (heap == &no_heap)
        return --readings;
    return heap->clock_bytes + counted_down_bytes(heap);
}

/* Exchanges, because another thread may close the fast paths at any time, and must prevail. */
void malloc_watch_frees(void)
{
    struct heap *heap = current_heap;
    if (heap == &no_heap || heap->plan.samples_all)
        return;
    page_key open_key = heap->arena->key;
    atomic_compare_exchange_strong_explicit(&heap->fast_key, &open_key, WATCHED_FAST_KEY,
                                            memory_order_relaxed, memory_order_relaxed);
}

void sampling_stop_watching(struct heap *heap)
{
    page_key key = atomic_load_explicit(&heap->fast_key, memory_order_relaxed);
    if (key == WATCHED_FAST_KEY)
        atomic_compare_exchange_strong_explicit(&heap->fast_key, &key, heap->arena->key,
                                                memory_order_relaxed, memory_order_relaxed);
}

void sampling_watch_free(struct heap *heap, const struct span *span, const void *block)
{
    const struct malloc_observer *observer = load_observer();
    struct site_note note = sites_read(span, (uintptr_t)block);
    if (!observer || !observer->freed_soon || !observer->freed_soon(note.size, note.site))
        sampling_stop_watching(heap);
}

static void draw(struct countdown_plan *plan)
{
    plan->sample_bytes = NEVER_BYTES;
    if (!plan->observer || !plan->observer->next_point)
        return;
    sampling_pauses++;
    struct sample_point point = plan->observer->next_point();
    sampling_pauses--;
    plan->sample_bytes = (int64_t)size_min(point.distance_bytes, NEVER_BYTES);
    plan->rate = point.rate;
}

static void start_plan(struct countdown_plan *plan, const struct malloc_observer *observer)
{
    *plan = (struct countdown_plan){
        .observer = observer,
        .samples_all = observer && !observer->next_point,
        .slack_bytes = sampling_slack_bytes((struct sample_decision){.observer = observer}),
        .step_bytes = STEP_BYTES,
    };
    draw(plan);
}

void sampling_refresh_plan(struct heap *heap)
{
    if (!gate_enter(heap))
        return;
    locks_acquire(registry_lock());
    const struct malloc_observer *observer = load_observer();
    bool is_heard = atomic_load_explicit(&sampling_listener, memory_order_relaxed);
    bool samples_all = observer && !observer->next_point;
    bool keeps_sites = sites_are_kept();
    bool has_sited_path =
        keeps_sites && !is_heard && !samples_all && site_cache_refresh(&heap->sites, site_unloads);
    atomic_store_explicit(&heap->plan_is_stale, false, memory_order_relaxed);
    atomic_store_explicit(&heap->sited_limit_bytes, has_sited_path ? SITED_LIMIT_BYTES : 0,
                          memory_order_relaxed);
    heap_set_stops(heap, CLOSED_PATHS);
    if (!is_heard && (samples_all || !keeps_sites))
        heap_clear_stops(heap, samples_all ? STOP_SAMPLED_PATH : STOP_PLAIN_PATH);
    atomic_store_explicit(&heap->fast_key, is_heard ? NO_FAST_KEY : heap->arena->key,
                          memory_order_relaxed);
    heap->clock_bytes += heap->plan.armed_bytes + 1;
    clear_countdown(heap);
    locks_release(registry_lock());
    gate_leave(heap);
    start_plan(&heap->plan, observer);
    heap->plan.has_sited_path = has_sited_path;
}

/* A point that falls in a paused allocation is discarded, which memoryless distances allow. */
static struct sample_decision decide(struct countdown_plan *plan, int64_t spent_bytes, size_t size)
{
    struct sample_decision decision = {sampling_pauses ? NULL : plan->observer, plan->rate};
    if (plan->samples_all)
        return decision;
    plan->sample_bytes -= spent_bytes;
    if (plan->sample_bytes >= 0)
        return (struct sample_decision){0};
    draw(plan);
    if (decision.observer && decision.observer->accepts &&
        !decision.observer->accepts(size, decision.rate))
        return (struct sample_decision){0};
    return decision;
}

struct sample_decision sampling_count(struct heap *heap, size_t size)
{
    int64_t spent_bytes = (int64_t)size_max(size, 1);
    if (UNLIKELY(!heap)) {
        struct countdown_plan plan;
        start_plan(&plan, load_observer());
        return decide(&plan, spent_bytes, size);
    }
    if (UNLIKELY(atomic_load_explicit(&heap->plan_is_stale, memory_order_relaxed)))
        sampling_refresh_plan(heap);

    struct countdown_plan *plan = &heap->plan;
    spent_bytes += (int64_t)counted_down_bytes(heap);
    heap->clock_bytes += (uint64_t)spent_bytes;
    plan->armed_bytes = 0;
    clear_countdown(heap);
    plan->step_bytes -= spent_bytes;
    if (UNLIKELY(plan->step_bytes < 0)) {
        plan->step_bytes = STEP_BYTES;
        thread_step(heap);
    }
    struct sample_decision decision = decide(plan, spent_bytes, size);
    plan->armed_bytes = size_min(plan->sample_bytes, plan->step_bytes);
    heap->countdown_bytes = plan->has_sited_path ? 0 : plan->armed_bytes;
    heap->sited_countdown_bytes = plan->armed_bytes - heap->countdown_bytes;
    return decision;
}

void sampling_record(struct sample_decision decision, void *block, size_t size,
                     const struct call_site *site, struct replaced_block replaced)
{
    sampling_pauses++;
    block_tag tag = decision.observer->sampled(size, decision.rate, site);
    if (decision.observer->placed)
        decision.observer->placed(tag, block, replaced);
    sampling_pauses--;
    struct span *span = page_map_known_span((uintptr_t)block);
    if (span->kind == SPAN_PAGE)
        span_notes(span)[span_block_index(span, (uintptr_t)block)] =
            note_make(span->block_bytes - size, tag);
    else
        span->large.note = note_make(0, tag);
}

void sampling_release(const struct span *span, uint64_t *note, size_t successor_size)
{
    const struct malloc_observer *observer = load_observer();
    if (!observer || !observer->released)
        return;
    sampling_pauses++;
    block_tag tag = note_tag(*note);
    *note ^= tag ^ observer->released(note_requested_bytes(span, *note), tag, successor_size);
    sampling_pauses--;
}

bool sampling_report_bad_free(enum bad_free kind, void *pointer, block_tag tag,
                              const struct call_site *site)
{
    const struct malloc_observer *observer = load_observer();
    if (!observer || !observer->bad_free)
        return false;
    sampling_pauses++;
    observer->bad_free(kind, pointer, tag, site);
    sampling_pauses--;
    return true;
}
