#include "heapdump/heap_observer.h"

#include "base/lock.h"
#include "base/settings.h"
#include "heapdump/activity.h"
#include "heapdump/block_counting.h"
#include "heapdump/stack_counters.h"
#include "malloc/control.h"
#include "sampler/heap/site_walk.h"
#include "sampler/python/site.h"
#include "sampler/stack/capture.h"

atomic_uint heap_observer_epoch;
_Thread_local uint32_t heap_observer_thread_marks;

static struct {
    struct lock lock;
    _Atomic enum heap_checking checking;
    bad_free_handler *on_bad_free;
    /* The choice is stored before the flag is set, and read after it is cleared. */
    _Atomic uint64_t chosen_interval_bytes;
    atomic_bool choice_is_pending;
    heap_change_hook *_Atomic before_change;
} observer = {.chosen_interval_bytes = HEAP_OBSERVER_NOT_COUNTING};

static void install_and_unlock(void);

ALWAYS_INLINE block_tag new_tag(stack_id stack, live_sample_id sample)
{
    uint32_t epoch = atomic_load_explicit(&heap_observer_epoch, memory_order_relaxed);
    return tag_pack((struct tag_fields){stack, sample, heap_observer_thread_marks, epoch});
}

/* HEAPCHECK's whole cost for an allocation: it writes nothing that threads share. */
static block_tag tag_block(size_t size, uint32_t rate, const struct call_site *site)
{
    (void)size, (void)rate;
    return new_tag(stack_capture(site), NO_LIVE_SAMPLE);
}

static void announce_change(size_t new_block_bytes)
{
    heap_change_hook *hook = observer.before_change;
    if (UNLIKELY(hook))
        hook(new_block_bytes);
}

void heap_observer_before_change(heap_change_hook *hook)
{
    observer.before_change = hook;
}

static block_tag count_block(size_t size, uint32_t rate, const struct call_site *site)
{
    announce_change(size);
    stack_id stack = stack_capture(site);
    byte_sampler_count_sample();
    struct counted_block counted = block_counting_begin(stack, size, rate);
    activity_note_change(counted.added_weight);
    if (UNLIKELY(observer.choice_is_pending) && lock_try(&observer.lock))
        install_and_unlock();
    return new_tag(stack, counted.sample);
}

static block_tag uncount_block(size_t size, block_tag tag, size_t successor_size)
{
    if (!tag_sample(tag)) {
        if (!successor_size)
            block_counting_watch_free(size, tag_stack(tag));
        return tag;
    }
    announce_change(successor_size);
    /* A freed block needs no epoch. */
    struct tag_fields last = {.stack = tag_stack(tag), .marks = tag_marks(tag)};
    int64_t removed_weight = block_counting_end(tag_sample(tag), successor_size);
    if (removed_weight)
        activity_note_change(-removed_weight);
    return tag_pack(last);
}

static bool must_sample_next(void)
{
    /* Only a sampled block can carry the thread's marks. */
    return heap_observer_thread_marks;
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

static void forward_bad_free(enum bad_free kind, void *pointer, block_tag tag,
                             const struct call_site *site)
{
    observer.on_bad_free(kind, pointer, tag, site);
}

enum counting { COUNT_NOTHING, COUNT_SAMPLES, COUNT_EVERY_BLOCK, COUNTING_KINDS };

#define COUNTS                                                                         \
    .sampled = count_block, .placed = block_counting_place, .released = uncount_block, \
    .freed_soon = block_counting_watch_free
#define SAMPLES .next_point = next_point, .accepts = byte_sampler_accepts
#define MARKS .next_point = next_marked_point, .sampled = tag_block
#define CHECKS_ALL .bad_free = forward_bad_free, .cleared_below_bytes = SIZE_MAX
/* Every large block is a sample, and clearing each would cost too much time. */
#define CLEARS_SMALL .cleared_below_bytes = WASTE_LARGE_BYTES

/* By the mode's two halves. An entry without `sampled` stands for no observer. */
static const struct malloc_observer observers[][COUNTING_KINDS] = {
    [CHECKING_NOTHING][COUNT_SAMPLES] = {SAMPLES, COUNTS},
    [CHECKING_NOTHING][COUNT_EVERY_BLOCK] = {COUNTS},
    [CHECKING_MARKS][COUNT_NOTHING] = {MARKS},
    [CHECKING_MARKS][COUNT_SAMPLES] = {SAMPLES, COUNTS},
    [CHECKING_MARKS][COUNT_EVERY_BLOCK] = {COUNTS},
    [CHECKING_SITES][COUNT_NOTHING] = {MARKS, CLEARS_SMALL},
    [CHECKING_SITES][COUNT_SAMPLES] = {SAMPLES, COUNTS, CLEARS_SMALL},
    [CHECKING_SITES][COUNT_EVERY_BLOCK] = {COUNTS, CLEARS_SMALL},
    [CHECKING_STACKS][COUNT_NOTHING] = {.sampled = tag_block, CHECKS_ALL},
    [CHECKING_STACKS][COUNT_SAMPLES] = {COUNTS, CHECKS_ALL},
    [CHECKING_STACKS][COUNT_EVERY_BLOCK] = {COUNTS, CHECKS_ALL},
};

static enum counting counting_of(uint64_t interval_bytes)
{
    if (interval_bytes == HEAP_OBSERVER_NOT_COUNTING)
        return COUNT_NOTHING;
    return interval_bytes == 1 ? COUNT_EVERY_BLOCK : COUNT_SAMPLES;
}

static const struct malloc_observer *observer_for(struct heap_mode mode)
{
    const struct malloc_observer *chosen =
        &observers[mode.checking][counting_of(mode.interval_bytes)];
    return chosen->sampled ? chosen : NULL;
}

struct heap_mode heap_observer_mode(void)
{
    return (struct heap_mode){observer.checking, observer.chosen_interval_bytes};
}

static void install_and_unlock(void)
{
    observer.choice_is_pending = false;
    struct heap_mode mode = heap_observer_mode();
    const struct malloc_observer *chosen = observer_for(mode);
    byte_sampler_configure(chosen && chosen->next_point == next_point ? mode.interval_bytes : 1);
    /* The allocator does not count the program's own mappings. */
    stack_counters_limit_peak(settings.heap_mmap ? NULL : malloc_recent_live_bytes);
    malloc_observe(chosen);
    lock_release(&observer.lock);
}

void heap_observer_prepare_check(enum heap_checking checking, bad_free_handler *on_bad_free)
{
    if (checking <= observer.checking)
        return;
    lock_acquire(&observer.lock);
    const struct malloc_observer *before = observer_for(heap_observer_mode());
    if (checking > observer.checking) {
        observer.on_bad_free = on_bad_free;
        observer.checking = checking;
    }
    if (checking == CHECKING_SITES)
        malloc_keep_sites(site_walk_find, python_site_refine);
    /* Any observer carries marks, and a new one would restart the adaptive schedule. */
    if (before && checking == CHECKING_MARKS)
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

void heap_observer_keep_sites_in_child(void)
{
    /* Whoever held the lock has vanished. */
    observer.lock = (struct lock){0};
    heap_observer_prepare_check(CHECKING_SITES, NULL);
}

void heap_observer_after_fork_in_child(void)
{
    byte_sampler_seed(0);
    malloc_age_sites();
    /* The lock is this thread's now, whoever held it. */
    if (observer.chosen_interval_bytes != HEAP_OBSERVER_NOT_COUNTING)
        install_and_unlock();
    else
        lock_release(&observer.lock);
}
