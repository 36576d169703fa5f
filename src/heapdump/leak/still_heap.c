#include "heapdump/leak/still_heap.h"

#include "base/message.h"
#include "base/numbers.h"
#include "base/os/os.h"
#include "malloc/control.h"
#include "malloc/survey.h"

#include <errno.h>

#define STOP_TIMEOUT_NS (5 * NS_PER_SECOND)
/* A thread that cannot be stopped is often just starting or ending, and waits for a lock that a
 * stopped thread holds. Letting all run for a moment gets it past that. */
enum { MAX_ATTEMPTS = 24 };

static int visit_once(still_heap_visitor *visit, void *context, int64_t deadline_ns,
                      int *running_id)
{
    struct world world;
    malloc_freeze();
    int error = world_stop(&world, deadline_ns);
    if (!error && !survey_begin())
        error = -ENOMEM;
    if (!error) {
        error = visit(&world, context);
        survey_end();
    }
    *running_id = world.running_id;
    world_resume(&world);
    malloc_thaw();
    return error;
}

static void explain(int error, int running_id)
{
    int id = os_process_id();
    if (error == -EBUSY)
        message_print("no leak check of process %d: its thread %d could not be stopped, by ptrace "
                      "or by a signal",
                      id, running_id);
    else if (error == -ENOENT || error == -ESRCH)
        message_print("no leak check of process %d: it needs its own /proc to be mounted", id);
    else
        message_print("no leak check of process %d: %s", id, message_error_text(error));
}

bool still_heap_visit(still_heap_visitor *visit, void *context)
{
    if (malloc_is_interrupted()) {
        message_print("no leak check of process %d: a signal handler has interrupted malloc",
                      os_process_id());
        return false;
    }
    int64_t deadline_ns = os_clock_ns(CLOCK_MONOTONIC) + STOP_TIMEOUT_NS;
    int error = 0, running_id = 0;
    for (unsigned attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        error = visit_once(visit, context, deadline_ns, &running_id);
        if (error != -EBUSY || !world_pause(deadline_ns, attempt))
            break;
    }
    if (error)
        explain(error, running_id);
    return !error;
}
