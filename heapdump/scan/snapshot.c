#include "heapdump/scan/snapshot.h"

#include "base/message.h"
#include "base/numbers.h"
#include "base/os/descriptor.h"
#include "base/os/file_reading.h"
#include "base/os/files.h"
#include "base/os/helper_process.h"
#include "base/os/os.h"
#include "base/os/spare_memory.h"
#include "base/os/tasks.h"
#include "base/side_stack.h"
#include "heapdump/scan/safe_read.h"
#include "heapdump/scan/stopped_heap.h"
#include "heapdump/scan/walker.h"
#include "malloc/survey.h"

#include <errno.h>
#include <string.h>

#define PATIENCE_NS (60 * NS_PER_SECOND)
enum { MAX_SNAPSHOTS = 4 };

/* The process IDs of those that nobody waits for. The kernel reuses an ID once it is reaped, so
 * the thread that asks about one takes it out first. */
enum { SLOT_FREE, SLOT_TAKEN = -1 };
static atomic_int children[MAX_SNAPSHOTS];

struct job {
    snapshot_work *work;
    void *context;
    int descriptor;
    struct world *world;
    int process_id;
};

/* Memory that a fork does not copy: shared mappings, which would change under the scan, and those
 * that the program has kept out of forks. Their words that point into the heap are collected
 * during the pause. */

struct collection {
    struct walker walker;
    struct address_range heap;
    uintptr_t own_address;
    bool is_own;
};

static void widen_heap(uintptr_t start, uintptr_t end, void *context)
{
    struct address_range *heap = context;
    *heap = (struct address_range){size_min(heap->start, start), size_max(heap->end, end)};
}

static void note_if_own(uintptr_t start, uintptr_t end, void *context)
{
    struct collection *collection = context;
    collection->is_own |= collection->own_address >= start && collection->own_address < end;
}

static bool is_own(struct collection *collection, const struct mapping *mapping)
{
    collection->own_address = mapping->start;
    collection->is_own = false;
    own_memory_each(note_if_own, collection);
    return collection->is_own;
}

static int collect_uncopied_words(struct world *world)
{
    struct memory_map map;
    int error = memory_map_read(&map, MEMORY_MAP_DETAILED);
    struct collection collection = {.heap = {UINTPTR_MAX, 0}};
    survey_each_mapping(widen_heap, &collection.heap);
    walker_start_within(&collection.walker, &map, collection.heap);
    for (const struct mapping *at = memory_map_begin(&map); !error && at < memory_map_end(&map);
         at++) {
        if ((at->is_shared || at->is_left_out_of_forks) && memory_map_may_hold_pointers(&map, at) &&
            !is_own(&collection, at))
            walker_add_range(at->start, at->end, &collection.walker);
    }
    safe_read_begin();
    walker_collect(&collection.walker, &world->outside_words);
    safe_read_end();
    walker_free(&collection.walker);
    memory_map_free(&map);
    return error ?: collection.walker.is_out_of_memory ? -ENOMEM : 0;
}

static int run_in_snapshot(void *context)
{
    struct job *job = context;
    message_end_diversion();
    message_divert(job->descriptor);
    stopped_heap_stay_in(job->world);
    return !side_stack_try(job->work, job->context);
}

static int fork_stopped_world(struct world *world, void *context)
{
    struct job *job = context;
    job->world = world;
    int error = collect_uncopied_words(world);
    if (error || world_find_escaped(world))
        return error ?: -EAGAIN;
    job->process_id = helper_process_fork(run_in_snapshot, job, job->descriptor);
    return job->process_id < 0 ? -EAGAIN : 0;
}

/* Returns the process ID, or 0. */
static int take_snapshot(snapshot_work *work, void *context, int descriptor)
{
    struct job job = {.work = work, .context = context, .descriptor = descriptor};
    bool is_taken = spare_memory_fits_copy() && stopped_heap_pause(fork_stopped_world, &job) == 0;
    return is_taken ? job.process_id : 0;
}

bool snapshot_start(snapshot_work *work, void *context, int descriptor)
{
    snapshot_reap();
    for (atomic_int *slot = children; slot < children + MAX_SNAPSHOTS; slot++) {
        if (!atomic_compare_exchange_strong(slot, &(int){SLOT_FREE}, SLOT_TAKEN))
            continue;
        int id = take_snapshot(work, context, descriptor);
        *slot = id;
        return id != SLOT_FREE;
    }
    return false;
}

struct answered_work {
    snapshot_work *work;
    void *context;
    size_t context_bytes;
    int file; /* gets the messages, and then the context */
};

static void work_and_answer(void *context)
{
    const struct answered_work *answered = context;
    answered->work(answered->context);
    if (descriptor_write(answered->file, answered->context, answered->context_bytes) != 0)
        helper_process_fail();
}

static bool take_answer(const struct answered_work *answered)
{
    struct own_array answer = {0};
    size_t bytes = (size_t)file_version_of(answered->file).bytes;
    bool is_whole = bytes >= answered->context_bytes && own_array_extend(&answer, bytes) &&
                    file_read_at(answered->file, 0, answer.data, bytes) == bytes;
    if (is_whole) {
        size_t text_bytes = bytes - answered->context_bytes;
        message_write(answer.data, text_bytes);
        memcpy(answered->context, answer.data + text_bytes, answered->context_bytes);
    }
    own_array_free(&answer);
    return is_whole;
}

bool snapshot_run(snapshot_work *work, void *context, size_t context_bytes)
{
    int file = tasks_count() > 1 ? file_create_in_memory("hprof") : -1;
    if (file < 0)
        return false;
    struct file_identity identity = descriptor_identity(file);
    struct answered_work answered = {work, context, context_bytes, file};
    int id = take_snapshot(work_and_answer, &answered, file);
    bool has_ended_well = id && helper_process_wait(id);
    if (!descriptor_is(file, identity)) /* another thread has closed it */
        return false;
    bool is_answered = has_ended_well && take_answer(&answered);
    descriptor_close(file);
    return is_answered;
}

unsigned snapshot_reap(void)
{
    unsigned running = 0;
    for (atomic_int *slot = children; slot < children + MAX_SNAPSHOTS; slot++) {
        int id = *slot;
        if (id > 0 && atomic_compare_exchange_strong(slot, &id, SLOT_TAKEN))
            *slot = helper_process_has_ended(id) ? SLOT_FREE : id;
        running += *slot != SLOT_FREE;
    }
    return running;
}

void snapshot_wait_for_all(void)
{
    int64_t deadline_ns = os_clock_ns(CLOCK_MONOTONIC) + PATIENCE_NS;
    for (unsigned round = 0; snapshot_reap() && world_pause(deadline_ns, round); round++) {
    }
}

void snapshot_after_fork_in_child(void)
{
    for (atomic_int *slot = children; slot < children + MAX_SNAPSHOTS; slot++) {
        if (*slot != SLOT_FREE)
            *slot = SLOT_FREE;
    }
}
