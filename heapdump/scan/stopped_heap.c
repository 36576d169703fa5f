#include "heapdump/scan/stopped_heap.h"

#include "base/compiler.h"
#include "base/lock.h"
#include "base/message.h"
#include "base/numbers.h"
#include "base/os/epoll_data.h"
#include "base/os/os.h"
#include "base/side_stack.h"
#include "heapdump/scan/safe_read.h"
#include "malloc/control.h"
#include "malloc/survey.h"

#include <errno.h>

#define STOP_TIMEOUT_NS (5 * NS_PER_SECOND)
/* A thread that cannot be stopped is often just starting or ending, and waits for a lock that a
 * stopped thread holds. Letting all run for a moment gets it past that. */
enum { MAX_STOP_RETRIES = 23, MAX_VISITS = 4 };

/* Taken before moving to a side stack: there a waiter would block the signal that stops it. */
static struct lock turn;
static struct world *world_of_snapshot;

NOINLINE enum scan_turn stopped_heap_take_turn(void (*work)(void *context), void *context,
                                               bool may_wait)
{
    __builtin_unwind_init(); /* see scan_caller_of_exit */
    if (may_wait)
        lock_acquire(&turn);
    else if (!lock_try(&turn))
        return SCAN_TURN_BUSY;
    bool has_run = side_stack_try(work, context);
    lock_release(&turn);
    return has_run ? SCAN_TURN_HAD : SCAN_TURN_NO_MEMORY;
}

const char *stopped_heap_turn_text(enum scan_turn outcome)
{
    return outcome == SCAN_TURN_BUSY ? "another scan is under way" : "out of memory";
}

void stopped_heap_after_fork_in_child(void)
{
    turn = (struct lock){0};
}

struct attempt {
    stopped_world_visitor *visit;
    void *context;
    int64_t deadline_ns;
    int unstopped_id, escaped_id;
};

static int stop_and_visit(struct attempt *attempt, bool accepts_sleepers)
{
    struct world world;
    malloc_freeze();
    int error = world_stop(&world, attempt->deadline_ns);
    attempt->unstopped_id = world.running_id;
    /* One that wakes cannot upset the survey: all but the allocator's fast paths are frozen. */
    if (error == -EBUSY && accepts_sleepers)
        error = world_accept_sleepers(&world);
    if (error)
        attempt->unstopped_id = world.running_id;
    world.running_id = attempt->unstopped_id;
    if (!error && !epoll_data_collect(&world.outside_words))
        error = -ENOMEM;
    if (!error)
        error = attempt->visit(&world, attempt->context);
    attempt->escaped_id = world_find_escaped(&world);
    world_resume(&world);
    malloc_thaw();
    return error;
}

static int try_until_stopped(struct attempt *attempt)
{
    if (malloc_is_interrupted())
        return -EDEADLK;
    attempt->deadline_ns = os_clock_ns(CLOCK_MONOTONIC) + STOP_TIMEOUT_NS;
    int error = stop_and_visit(attempt, false);
    for (unsigned round = 0;
         error == -EBUSY && round < MAX_STOP_RETRIES && world_pause(attempt->deadline_ns, round);
         round++)
        error = stop_and_visit(attempt, false);
    return error == -EBUSY ? stop_and_visit(attempt, true) : error;
}

static void explain(const char *purpose, int error, int unstopped_id)
{
    int id = world_of_snapshot ? world_of_snapshot->process_id : os_process_id();
    if (error == -EBUSY)
        message_print("no %s of process %d: its thread %d could not be stopped, by ptrace or by a "
                      "signal",
                      purpose, id, unstopped_id);
    else if (error == -EDEADLK)
        message_print("no %s of process %d: a signal handler has interrupted malloc", purpose, id);
    else if (error == -E2BIG)
        message_print("no %s of process %d: it is not dumpable, so the kernel does not say which "
                      "pages of its vast mappings are in use",
                      purpose, id);
    else if (error == -ENOENT || error == -ESRCH)
        message_print("no %s of process %d: it needs its own /proc to be mounted", purpose, id);
    else
        message_print("no %s of process %d: %s", purpose, id, message_error_text(error));
}

struct heap_visit {
    stopped_heap_visitor *visit;
    void *context;
};

static int survey_and_visit(struct world *world, void *context)
{
    const struct heap_visit *heap_visit = context;
    if (!survey_begin())
        return -ENOMEM;
    struct memory_map map;
    int error = memory_map_read(&map, MEMORY_MAP_BRIEF);
    if (!error) {
        map.skips_shared_mappings = world_of_snapshot != NULL; /* it has their words */
        safe_read_begin();
        error = heap_visit->visit(world, &map, heap_visit->context);
        safe_read_end();
    }
    memory_map_free(&map);
    survey_end();
    return error;
}

static int visit_once(struct attempt *attempt)
{
    if (!world_of_snapshot)
        return try_until_stopped(attempt);
    attempt->unstopped_id = world_of_snapshot->running_id;
    return attempt->visit(world_of_snapshot, attempt->context);
}

struct stopped_heap_result stopped_heap_visit(const char *purpose, stopped_heap_visitor *visit,
                                              void *context)
{
    struct attempt attempt = {.visit = survey_and_visit,
                              .context = &(struct heap_visit){visit, context}};
    int error = visit_once(&attempt);
    for (int visits = 1;
         !error && attempt.escaped_id && !attempt.unstopped_id && visits < MAX_VISITS; visits++)
        error = visit_once(&attempt);
    if (error)
        explain(purpose, error, attempt.unstopped_id);
    return (struct stopped_heap_result){!error, attempt.unstopped_id ?: attempt.escaped_id};
}

int stopped_heap_pause(stopped_world_visitor *visit, void *context)
{
    return try_until_stopped(&(struct attempt){.visit = visit, .context = context});
}

void stopped_heap_stay_in(struct world *world)
{
    world_of_snapshot = world;
}
