#include "malloc/threads/thread.h"

#include "base/os/os.h"
#include "base/os/reserved_signal.h"
#include "base/os/signals.h"
#include "base/thread_key.h"
#include "malloc/pages/page_heap.h"
#include "malloc/threads/cache.h"
#include "malloc/threads/gate.h"
#include "malloc/threads/reclaim.h"
#include "malloc/threads/spares.h"

#include <errno.h>
#include <pthread.h>

#define TIDY_PERIOD_NS NS_PER_SECOND

/* libc frees a few blocks after a thread's destructors have run. A heap attached by those would
 * never be taken back, so a thread that has only freed gets one after more than that. */
enum { FREES_BEFORE_ATTACHING = 32 };

enum stage { STAGE_RUNNING, STAGE_ENDING, STAGE_ENDED };

static __thread struct {
    uint8_t stage;
    uint8_t early_frees;
    uint64_t program_mask; /* while it gives its heap back */
} thread;

static pthread_key_t end_key;
static bool has_end_key;

__attribute__((weak)) void malloc_first_use(void)
{
}

static void give_heap_back(struct heap *heap)
{
    struct arena *arena = heap->arena;
    /* Unlike gate_enter, this waits for a fork, and calls lock_on_stall. */
    locks_acquire(&heap->gate);
    sweep_note_activity(heap);
    cache_flush_for_next_thread(heap);
    registry_detach();
    if (arena_is_orphan(arena->key))
        spares_release(arena);
    gate_leave(heap);
}

/* A collector may have suspended the lock's holder, and be waiting for this thread to take a
 * signal. If the wait is in a handler of our own, its mask has to stay. */
static void let_handlers_in(void)
{
    if (!(os_signal_mask(SIG_BLOCK, 0) & os_signal_bit(RESERVED_SIGNAL)))
        os_signal_mask(SIG_SETMASK, thread.program_mask);
}

static void on_thread_end(void *heap)
{
    /* The program's own destructors mostly follow this one, so wait for the next round. */
    if (++thread.stage == STAGE_ENDING && pthread_setspecific(end_key, heap) == 0)
        return;
    thread.stage = STAGE_ENDED;
    if (locks_state.held)
        return;
    /* glibc blocks signals only after the destructors. A handler's pthread_exit, or asynchronous
     * cancellation, would leave locks held although the program is in no call of malloc. */
    int cancel_type;
    pthread_setcanceltype(PTHREAD_CANCEL_DEFERRED, &cancel_type);
    thread.program_mask = os_signal_block_handlers();
    lock_on_stall = let_handlers_in;
    give_heap_back(heap);
    lock_on_stall = NULL;
    os_signal_mask(SIG_SETMASK, thread.program_mask);
    pthread_setcanceltype(cancel_type, NULL);
}

/* Returns whether this is the process's first use. */
static bool make_end_key(void)
{
    static bool is_made;
    locks_acquire(registry_lock());
    bool is_first = !is_made;
    is_made = true;
    if (is_first)
        has_end_key = thread_key_create(&end_key, on_thread_end);
    locks_release(registry_lock());
    return is_first;
}

struct heap *thread_attach(void)
{
    if (thread.stage != STAGE_RUNNING || !gate_enter(NULL))
        return NULL;
    int saved_errno = errno;
    struct heap *heap = registry_attach();
    bool is_first = heap && make_end_key();
    gate_leave(NULL);
    if (!heap)
        return NULL;
    if (has_end_key)
        pthread_setspecific(end_key, heap);
    if (is_first)
        malloc_first_use();
    errno = saved_errno;
    return heap;
}

struct heap *thread_attach_to_free(void)
{
    if (thread.early_frees == FREES_BEFORE_ATTACHING)
        return thread_attach();
    thread.early_frees++;
    return NULL;
}

void thread_step(struct heap *heap)
{
    sweep_note_life(heap);
    reclaim_if_grown(heap);
    int64_t now_ns = os_clock_ns(CLOCK_MONOTONIC_COARSE);
    if (now_ns < heap->next_tidy_ns || !gate_enter(heap))
        return;
    if (heap->next_tidy_ns) {
        cache_tidy(heap);
        page_heap_restore_huge_pages(now_ns);
    }
    heap->next_tidy_ns = now_ns + TIDY_PERIOD_NS;
    gate_leave(heap);
    reclaim_unused(heap, now_ns);
}
