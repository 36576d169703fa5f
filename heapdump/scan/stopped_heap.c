#include "heapdump/scan/stopped_heap.h"

#include "base/message.h"
#include "base/numbers.h"
#include "base/os/epoll_data.h"
#include "base/os/os.h"
#include "malloc/control.h"
#include "malloc/survey.h"

#include <errno.h>

#define STOP_TIMEOUT_NS (5 * NS_PER_SECOND)
/* A thread that cannot be stopped is often just starting or ending, and waits for a lock that a
 * stopped thread holds. Letting all run for a moment gets it past that. */
enum { MAX_STOP_RETRIES = 23, MAX_VISITS = 4 };

struct attempt {
    stopped_heap_visitor *visit;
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
    if (!error && !(epoll_data_collect(&world.outside_words) && survey_begin()))
        error = -ENOMEM;
    if (!error) {
        error = attempt->visit(&world, attempt->context);
        survey_end();
    }
    attempt->escaped_id = world_find_escaped(&world);
    world_resume(&world);
    malloc_thaw();
    return error;
}

static int try_until_stopped(struct attempt *attempt)
{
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
    int id = os_process_id();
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

struct stopped_heap_result stopped_heap_visit(const char *purpose, stopped_heap_visitor *visit,
                                              void *context)
{
    struct attempt attempt = {.visit = visit, .context = context};
    int error = malloc_is_interrupted() ? -EDEADLK : try_until_stopped(&attempt);
    for (int visits = 1;
         !error && attempt.escaped_id && !attempt.unstopped_id && visits < MAX_VISITS; visits++)
        error = try_until_stopped(&attempt);
    if (error)
        explain(purpose, error, attempt.unstopped_id);
    return (struct stopped_heap_result){!error, attempt.unstopped_id ?: attempt.escaped_id};
}
