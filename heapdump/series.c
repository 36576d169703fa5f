#include "heapdump/series.h"

#include "base/lock.h"
#include "base/os/os.h"
#include "base/settings.h"
#include "base/side_stack.h"
#include "heapdump/thinning.h"
#include "heapdump/timeline.h"
#include "heapdump/triggers.h"
#include "profile/output_file.h"
#include "profile/output_name.h"

#include <fcntl.h>
#include <string.h>

static struct {
    struct lock lock;
    atomic_int owner; /* a process ID; 0 while closed */
    unsigned next_number;
    bool writes_in_place; /* to a device or a pipe */
    int64_t start_ns;
    struct thinning default_dumps;
    char prefix[PATH_MAX];
} series;

static void (*_Atomic tick_hook)(void);

bool series_is_open(void)
{
    return atomic_load_explicit(&series.owner, memory_order_relaxed) != 0;
}

static bool is_ours(void)
{
    return atomic_load_explicit(&series.owner, memory_order_relaxed) == os_process_id();
}

void series_open(const char *prefix, unsigned last_number)
{
    lock_acquire(&series.lock);
    memccpy(series.prefix, prefix, '\0', sizeof series.prefix - 1);
    series.writes_in_place = output_file_is_special(series.prefix);
    series.next_number = last_number + 1;
    series.start_ns = os_clock_ns(CLOCK_REALTIME);
    series.default_dumps.count = 0;
    struct stack_counters_totals totals = stack_counters_read_totals();
    triggers_restart(totals, timeline_now_ns());
    timeline_restart(timeline_now_ns(), totals.live / WEIGHT_ONE);
    /* Pairs with catch_up. */
    atomic_store_explicit(&series.owner, os_process_id(), memory_order_release);
    lock_release(&series.lock);
}

void series_close(void)
{
    lock_acquire(&series.lock);
    atomic_store_explicit(&series.owner, 0, memory_order_relaxed);
    lock_release(&series.lock);
}

void series_after_fork_in_child(void)
{
    atomic_store_explicit(&series.owner, 0, memory_order_relaxed);
    lock_release(&series.lock);
}

static void remove_dump(unsigned number)
{
    char path[PATH_MAX];
    output_name_numbered(path, series.prefix, number, HEAP_SUFFIX);
    OS_CALL(SYS_unlinkat, AT_FDCWD, path, 0);
}

static bool write_next_file(const struct heap_dump_request *request)
{
    char path[PATH_MAX];
    output_name_numbered(path, series.prefix, series.next_number, HEAP_SUFFIX);
    if (!dump_file_write(path, series.next_number, series.start_ns, request))
        return false;
    if (request->written_path)
        memcpy(request->written_path, path, strlen(path) + 1);
    return true;
}

/* Takes the next dump's name without using up its number, so each later file replaces it. */
static void write_checkpoint(void)
{
    struct stack_counters_totals totals = stack_counters_read_totals();
    if (!series.writes_in_place)
        write_next_file(&(struct heap_dump_request){.reason = "checkpoint"});
    triggers_note_checkpoint(totals, timeline_now_ns());
}

/* Returns the dump's number, or 0. */
static unsigned write_dump(const struct heap_dump_request *request)
{
    struct stack_counters_totals totals = stack_counters_read_totals();
    int64_t began_ns = os_clock_ns(CLOCK_REALTIME);
    bool written = write_next_file(request);
    /* Time counts from the end, so that slow dumps cannot crowd out the program. */
    triggers_note_dump(totals, timeline_now_ns());
    if (request->is_final)
        triggers_note_end(timeline_now_ns());
    if (request->resets)
        series.start_ns = began_ns;
    return written ? series.next_number++ : 0;
}

static void write_triggered(enum trigger trigger)
{
    if (trigger == TRIGGER_CHECKPOINT) {
        write_checkpoint();
    } else if (trigger != TRIGGER_NONE) {
        unsigned number = write_dump(&(struct heap_dump_request){.reason = "interval"});
        unsigned surplus =
            number && trigger == TRIGGER_DEFAULT ? thinning_add(&series.default_dumps, number) : 0;
        if (surplus && !series.writes_in_place)
            remove_dump(surplus);
    }
}

static void write_what_is_due(void *unused)
{
    (void)unused;
    /* An allocation never waits for another thread's dump; a later sample asks again. */
    if (!lock_try(&series.lock))
        return;
    if (is_ours())
        write_triggered(triggers_due(stack_counters_read_totals(), timeline_now_ns()));
    lock_release(&series.lock);
}

static void catch_up(int64_t now_ns, int64_t added_weight)
{
    /* Pairs with series_open. */
    if (!atomic_load_explicit(&series.owner, memory_order_acquire))
        return;
    struct stack_counters_totals totals = stack_counters_read_totals();
    int64_t earlier = (int64_t)totals.live - added_weight;
    timeline_note(now_ns, earlier > 0 ? earlier / WEIGHT_ONE : 0, totals.live / WEIGHT_ONE);
    if (triggers_due(totals, now_ns) != TRIGGER_NONE &&
        atomic_load_explicit(&series.lock.state, memory_order_relaxed) == LOCK_FREE)
        side_stack_run(write_what_is_due, NULL);
}

void series_tick(void)
{
    catch_up(timeline_now_ns(), 0);
}

void series_on_tick(void (*hook)(void))
{
    /* Pairs with series_note_change. */
    atomic_store_explicit(&tick_hook, hook, memory_order_release);
}

void series_note_change(int64_t added_weight)
{
    static _Atomic int64_t last_tick_ns;
    int64_t now_ns = timeline_now_ns();
    bool has_ticked = now_ns != atomic_load_explicit(&last_tick_ns, memory_order_relaxed);
    if (has_ticked)
        atomic_store_explicit(&last_tick_ns, now_ns, memory_order_relaxed);
    /* Most samples end here, having written nothing that threads share. */
    if (has_ticked || triggers_follow_traffic() ||
        timeline_is_news(now_ns,
                         added_weight > 0 ? stack_counters_read_totals().live / WEIGHT_ONE : 0))
        catch_up(now_ns, added_weight);
    /* Pairs with series_on_tick. */
    void (*hook)(void) = atomic_load_explicit(&tick_hook, memory_order_acquire);
    if (hook && has_ticked)
        hook();
}

struct errand {
    const struct heap_dump_request *request;
    bool written;
};

static void dump_on_side_stack(void *context)
{
    struct errand *errand = context;
    lock_acquire(&series.lock);
    errand->written = is_ours() && write_dump(errand->request);
    lock_release(&series.lock);
}

bool series_dump(const struct heap_dump_request *request)
{
    struct errand errand = {.request = request};
    if (series_is_open() && is_ours())
        side_stack_run(dump_on_side_stack, &errand);
    return errand.written;
}
