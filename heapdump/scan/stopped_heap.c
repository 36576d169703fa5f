#include "heapdump/scan/stopped_heap.h"

#include "base/message.h"
#include "base/numbers.h"
#include "base/os/os.h"
#include "malloc/control.h"
#include "malloc/survey.h"

#include <errno.h>

#define STOP_TIMEOUT_NS (5 * NS_PER_SECOND)
/* A thread that cannot be stopped is often just starting or ending, and waits for a lock that a
 * stopped thread holds. Letting all run for a moment gets it past that. */
enum { MAX_RETRIES = 23 };

static int unstopped_id;

static int visit_once(stopped_heap_visitor *visit, void *context, int64_t deadline_ns,
                      bool accepts_sleepers)
{
    struct world world;
    malloc_freeze();
    int error = world_stop(&world, deadline_ns);
    unstopped_id = world.running_id;
    /* One that wakes cannot upset the survey: all but the allocator's fast paths are frozen. */
    if (error == -EBUSY && accepts_sleepers)
        error = world_accept_sleepers(&world);
    if (error)
        unstopped_id = world.running_id;
    if (!error && !survey_begin())
        error = -ENOMEM;
    if (!error) {
        error = visit(&world, context);
        survey_end();
    }
    world_resume(&world);
    malloc_thaw();
    return error;
}

static void explain(int error)
{
    int id = os_process_id();
    if (error == -EBUSY)
        message_print("no leak check of process %d: its thread %d could not be stopped, by ptrace "
                      "or by a signal",
                      id, unstopped_id);
    else if (error == -ENOENT || error == -ESRCH)
        message_print("no leak check of process %d: it needs its own /proc to be mounted", id);
    else
        message_print("no leak check of process %d: %s", id, message_error_text(error));
}

bool stopped_heap_visit(stopped_heap_visitor *visit, void *context)
{
    if (malloc_is_interrupted()) {
        message_print("no leak check of process %d: a signal handler has interrupted malloc",
                      os_process_id());
        return false;
    }
    int64_t deadline_ns = os_clock_ns(CLOCK_MONOTONIC) + STOP_TIMEOUT_NS;
    int error = visit_once(visit, context, deadline_ns, false);
    for (unsigned round = 0;
         error == -EBUSY && round < MAX_RETRIES && world_pause(deadline_ns, round); round++)
        error = visit_once(visit, context, deadline_ns, false);
    if (error == -EBUSY)
        error = visit_once(visit, context, deadline_ns, true);
    if (error)
        explain(error);
    return !error;
}

int stopped_heap_unstopped_thread(void)
{
    return unstopped_id;
}
