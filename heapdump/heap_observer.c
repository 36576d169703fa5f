#include "heapdump/heap_observer.h"

#include "base/lock.h"
#include "base/settings.h"
#include "heapdump/series.h"
#include "heapdump/stack_counters.h"
#include "sampler/stack/capture.h"

_Static_assert((int)STACK_ID_BITS <= (int)TAG_STACK_BITS, "a tag holds any stack");
_Static_assert(SAMPLE_RATE_LIMIT <= 1 << TAG_RATE_BITS, "a tag holds any rate");

/* More than a child allocates on its way to exec. The adaptive schedule samples these anyway. */
enum { SAMPLES_BEFORE_HOOK = 4096 };

atomic_uint heap_observer_process_marks;
_Thread_local uint32_t heap_observer_thread_marks;

static struct {
    struct lock lock;
    bool tags_every_block;
    bool tags_marked_blocks;
    bad_free_handler *on_bad_free;
    /* The choice is stored before the flag is set, and read after it is cleared. */
    _Atomic uint64_t chosen_interval_bytes;
    atomic_bool choice_is_pending;
    void (*_Atomic unsampled_hook)(void);
    atomic_int samples_before_hook;
} observer = {.chosen_interval_bytes = HEAP_OBSERVER_NOT_COUNTING};

static void install_and_unlock(void);

static uint32_t marks_now(void)
{
    return atomic_load_explicit(&heap_observer_process_marks, memory_order_relaxed) |
           heap_observer_thread_marks;
}

/* HEAPCHECK's whole cost for an allocation: it writes nothing that threads share. */
static block_tag tag_block(size_t size, uint32_t rate, const struct call_site *site)
{
    (void)size, (void)rate;
    stack_id stack = stack_capture(site);
    return tag_pack((struct tag_fields){.stack = stack, .marks = marks_now()});
}

static block_tag count_block(size_t size, uint32_t rate, const struct call_site *site)
{
    struct tag_fields tag = {.stack = stack_capture(site), .rate = rate, .marks = marks_now()};
    byte_sampler_count_sample();
    struct sample_weight weight = byte_sampler_weight(size, rate);
    tag.generation = stack_counters_add(tag.stack, weight);
    series_note_change((int64_t)weight.bytes);
    if (UNLIKELY(observer.choice_is_pending) && lock_try(&observer.lock))
        install_and_unlock();
    return tag_pack(tag);
}

static void uncount_block(size_t size, block_tag packed)
{
    struct tag_fields tag = tag_unpack(packed);
    struct sample_weight weight = byte_sampler_weight(size, tag.rate);
    if (stack_counters_remove(tag.stack, weight, tag.generation))
        series_note_change(-(int64_t)weight.bytes);
}

static bool must_sample_next(void)
{
    /* Only a sampled block can carry the thread's marks. */
    if (heap_observer_thread_marks)
        return true;
    if (LIKELY(!atomic_load_explicit(&observer.unsampled_hook, memory_order_relaxed)))
        return false;
    if (atomic_fetch_sub_explicit(&observer.samples_before_hook, 1, memory_order_relaxed) > 0)
        return true;
    void (*hook)(void) =
        atomic_exchange_explicit(&observer.unsampled_hook, NULL, memory_order_relaxed);
    if (hook)
        hook();
    return false;
}

static struct sample_point next_point(void)
{
    if (must_sample_next())
        return (struct sample_point){.distance_bytes = 0, .rate = SAMPLE_RATE_EXACT};
    return byte_sampler_next_point();
}

static struct sample_point next_marked_point(void)
{
    return (struct sample_point){.distance_bytes = must_sample_next() ? 0 : UINT64_MAX};
}

static block_tag mark_block(size_t size, uint32_t rate, const struct call_site *site)
{
    (void)size, (void)rate, (void)site;
    return tag_pack((struct tag_fields){.stack = STACK_UNSAMPLED_ID, .marks = marks_now()});
}

static void forward_bad_free(enum bad_free kind, void *pointer, block_tag tag,
                             const struct call_site *site)
{
    observer.on_bad_free(kind, pointer, tag, site);
}

static const struct malloc_observer *observer_for(uint64_t interval_bytes)
{
    static const struct malloc_observer checking[] = {
        {.sampled = tag_block, .bad_free = forward_bad_free, .clears_blocks = true},
        {.sampled = count_block,
         .released = uncount_block,
         .bad_free = forward_bad_free,
         .clears_blocks = true},
    };
    static const struct malloc_observer exact[] = {
        {.sampled = count_block, .released = uncount_block},
        {.sampled = count_block, .released = uncount_block, .clears_blocks = true},
    };
    static const struct malloc_observer sampling[] = {
        {.next_point = next_point, .sampled = count_block, .released = uncount_block},
        {.next_point = next_point,
         .sampled = count_block,
         .released = uncount_block,
         .clears_blocks = true},
    };
    static const struct malloc_observer marking = {.next_point = next_marked_point,
                                                   .sampled = mark_block};
    bool counts = interval_bytes != HEAP_OBSERVER_NOT_COUNTING;
    if (observer.tags_every_block)
        return &checking[counts];
    if (!counts)
        return observer.tags_marked_blocks ? &marking : NULL;
    bool scan_follows = settings.heap_profile && settings.heap_check != HEAP_CHECK_OFF;
    return interval_bytes == 1 ? &exact[scan_follows] : &sampling[scan_follows];
}

static void install_and_unlock(void)
{
    observer.choice_is_pending = false;
    uint64_t interval_bytes = observer.chosen_interval_bytes;
    bool is_exact = observer.tags_every_block || interval_bytes == HEAP_OBSERVER_NOT_COUNTING;
    byte_sampler_configure(is_exact ? 1 : interval_bytes);
    malloc_observe(observer_for(interval_bytes));
    lock_release(&observer.lock);
}

void heap_observer_tag_every_block(bad_free_handler *on_bad_free)
{
    lock_acquire(&observer.lock);
    observer.on_bad_free = on_bad_free;
    observer.tags_every_block = true;
    install_and_unlock();
}

void heap_observer_tag_marked_blocks(void)
{
    lock_acquire(&observer.lock);
    const struct malloc_observer *before = observer_for(observer.chosen_interval_bytes);
    observer.tags_marked_blocks = true;
    if (before)
        lock_release(&observer.lock);
    else
        install_and_unlock();
}

void heap_observer_choose(uint64_t interval_bytes)
{
    observer.chosen_interval_bytes = interval_bytes;
    observer.choice_is_pending = true;
}

void heap_observer_apply_choice(void)
{
    lock_acquire(&observer.lock);
    install_and_unlock();
}

void heap_observer_call_before_unsampled(void (*hook)(void))
{
    observer.samples_before_hook = SAMPLES_BEFORE_HOOK;
    observer.unsampled_hook = hook;
    observer.tags_marked_blocks = true;
    /* The lock is this thread's now, whoever held it. */
    install_and_unlock();
}

void heap_observer_after_fork_in_child(void)
{
    byte_sampler_seed(0);
    /* The lock is this thread's now, whoever held it. */
    if (observer.chosen_interval_bytes != HEAP_OBSERVER_NOT_COUNTING)
        install_and_unlock();
    else
        lock_release(&observer.lock);
}
