/* Nobody knows that a peak is one until later. So a graph is written each time that the heap has
 * grown by an eighth, which in all costs nine times the last one, and only the last is named. */
#include "process/holder_files.h"

#include "base/holders_protocol.h"
#include "base/lock.h"
#include "base/message.h"
#include "base/numbers.h"
#include "base/settings.h"
#include "base/side_stack.h"
#include "heapdump/heap_observer.h"
#include "heapdump/holders/holders.h"
#include "heapdump/scan/roots.h"
#include "heapdump/stack_counters.h"
#include "malloc/control.h"
#include "process/profiles.h"
#include "process/program.h"

#include <string.h>

#define LEAST_PEAK_BYTES (256 * KIB)
enum { GROWTH_ONE_IN = 8, NEGLIGIBLE_ONE_IN = 64 };

static struct lock lock;             /* of all below */
static _Thread_local bool is_inside; /* a handler that exits must not wait for its own thread */
static _Atomic uint64_t next_peak_bytes;
static bool is_started, has_peak, has_exited;
static char path[PATH_MAX];

static bool name_file(const char *suffix)
{
    profiles_copy_name(PROFILE_HEAP, path);
    size_t length = strlen(path);
    return length && memccpy(path + length, suffix, '\0', PATH_MAX - length);
}

static bool can_write(void)
{
    return is_started && !has_exited && profiles_running() & PROFILE_HEAP &&
           !malloc_is_interrupted() && !side_stack_is_current();
}

static uint64_t live_bytes(void)
{
    return stack_counters_read_totals().live / WEIGHT_ONE;
}

static void write_peak_if_due(const char *reason)
{
    uint64_t bytes = live_bytes();
    if (bytes < next_peak_bytes || !name_file(HOLDERS_PEAK_SUFFIX))
        return;
    next_peak_bytes = bytes + bytes / GROWTH_ONE_IN;
    has_peak |= holders_begin_graph(path, reason);
}

/* A block that is just being allocated has no holder yet, so a large one must wait. */
static void before_change(size_t new_block_bytes)
{
    uint64_t bytes = live_bytes();
    if (bytes < next_peak_bytes || new_block_bytes > bytes / NEGLIGIBLE_ONE_IN || is_inside)
        return;
    is_inside = true;
    if (lock_try(&lock)) {
        if (can_write())
            write_peak_if_due("peak");
        lock_release(&lock);
    }
    is_inside = false;
}

bool holder_files_can_see_heap(void)
{
    if (program_has_own_malloc())
        message_print("no holders: the program has a malloc of its own, so hprof sees no blocks");
    return !program_has_own_malloc();
}

void holder_files_start(void)
{
    if (!(settings.holders_at_exit || settings.holders_at_peak) || !holder_files_can_see_heap())
        return;
    roots_start();
    is_started = true;
    next_peak_bytes = LEAST_PEAK_BYTES;
    if (settings.holders_at_peak)
        heap_observer_before_change(before_change);
}

void holder_files_after_fork_in_child(void)
{
    if (!is_started)
        return;
    lock = (struct lock){0};
    has_peak = has_exited = false;
    next_peak_bytes = LEAST_PEAK_BYTES;
}

void holder_files_write_at_exit(void)
{
    if (!is_started || !profiles_belong_here() || malloc_is_interrupted() || is_inside)
        return;
    is_inside = true;
    lock_acquire(&lock);
    if (can_write() && settings.holders_at_peak) {
        /* A heap that has stayed small is shown as it is now, and the file says so. */
        bool is_peak = has_peak || live_bytes() >= next_peak_bytes;
        if (!is_peak)
            next_peak_bytes = 0;
        write_peak_if_due(is_peak ? "peak" : "exit");
        if (has_peak && name_file(HOLDERS_PEAK_SUFFIX))
            holders_finish(path);
    }
    if (can_write() && settings.holders_at_exit && name_file(HOLDERS_EXIT_SUFFIX))
        holders_write(path, "exit");
    has_exited = true;
    lock_release(&lock);
    is_inside = false;
}
