#include "process/requests.h"

#include "base/message.h"
#include "base/numbers.h"
#include "base/os/residency.h"
#include "base/os/threads.h"
#include "base/settings.h"
#include "heapdump/holders/holders.h"
#include "heapdump/leaks/check.h"
#include "heapdump/scan/roots.h"
#include "malloc/control.h"
#include "process/holder_files.h"
#include "process/profile_start.h"
#include "process/profiles.h"
#include "process/program.h"
#include "process/request_channel.h"

#include <string.h>

static start_preparer *prepare_and_start;

static char *path_in(struct request *request, enum profile_kind kind)
{
    return kind == PROFILE_CPU ? request->form.cpu_path : request->form.heap_path;
}

static void note_file(enum profile_kind kind, const char *path, void *request)
{
    memccpy(path_in(request, kind), path, '\0', PATH_MAX);
}

static enum request_outcome judge(unsigned wanted, unsigned written)
{
    if (!wanted)
        return OUTCOME_NO_PROFILER;
    return written == wanted ? OUTCOME_DONE : OUTCOME_FAILED;
}

static enum request_outcome dump(struct request *request)
{
    unsigned running = profiles_running();
    return judge(running, profiles_write(running, "request", note_file, request));
}

static enum request_outcome stop(struct request *request)
{
    unsigned running = profiles_running();
    return judge(running, profiles_stop(running, note_file, request));
}

static unsigned kinds_named(struct request *request)
{
    return (request->form.cpu_path[0] ? PROFILE_CPU : 0) |
           (request->form.heap_path[0] ? PROFILE_HEAP : 0);
}

static void start_all_or_none(void *request)
{
    unsigned started = 0;
    for (unsigned kind = PROFILE_CPU; kind <= PROFILE_HEAP; kind++) {
        if (!(kinds_named(request) & kind))
            continue;
        if (!profile_start_on_request(
                (struct profile_start){.kind = kind, .name = path_in(request, kind)})) {
            profiles_abandon(started);
            return;
        }
        started |= kind;
        profiles_copy_name(kind, path_in(request, kind));
    }
    profile_start_take_names(started);
}

static enum request_outcome start(struct request *request)
{
    unsigned wanted = kinds_named(request), running = profiles_running() & wanted;
    if (running) {
        message_print("the %s profiler runs already; use hprof dump or hprof stop",
                      running & PROFILE_CPU ? "CPU" : "heap");
        return OUTCOME_FAILED;
    }
    if (malloc_is_interrupted() || !prepare_and_start(start_all_or_none, request))
        return OUTCOME_BUSY;
    /* Returning from the handler would take away the signal stack that the thread has just got. */
    stack_t *saved = (stack_t *)&request->context->uc_stack;
    if (saved->ss_flags & SS_DISABLE)
        os_signal_stack(NULL, saved);
    return judge(wanted, profiles_running() & wanted);
}

static enum request_outcome trim(struct request *request)
{
    if (malloc_is_interrupted())
        return OUTCOME_BUSY;
    /* The allocator also counts free memory that the program never touched. */
    size_t before = residency_of_process(), bytes = malloc_release_memory();
    size_t after = residency_of_process();
    request->form.released_bytes =
        before && after ? size_min(bytes, before - size_min(before, after)) : bytes;
    return OUTCOME_DONE;
}

static void finish_with_verdict(enum leak_verdict verdict, void *request)
{
    request_finish(request, verdict == LEAK_VERDICT_NONE    ? OUTCOME_FAILED
                            : verdict == LEAK_VERDICT_LEAKS ? OUTCOME_LEAKS
                                                            : OUTCOME_DONE);
}

static enum request_outcome check_leaks(struct request *request)
{
    if (malloc_is_interrupted())
        return OUTCOME_BUSY;
    if (!profiles_belong_here())
        return OUTCOME_NO_PROFILER;
    leak_check_from_signal((struct leak_check_request){request->context, request->descriptor,
                                                       finish_with_verdict, request});
    return OUTCOME_PENDING;
}

static void begin_graph(void *request)
{
    request_begin_data(request);
}

static void finish_graph(bool succeeded, void *request)
{
    request_finish(request, succeeded ? OUTCOME_DONE : OUTCOME_FAILED);
}

static enum request_outcome find_holders(struct request *request)
{
    if (malloc_is_interrupted())
        return OUTCOME_BUSY;
    if (!holder_files_can_see_heap())
        return OUTCOME_FAILED;
    holders_from_signal((struct holders_request){request->context, request->descriptor, begin_graph,
                                                 finish_graph, request});
    return OUTCOME_PENDING;
}

static enum request_outcome serve(struct request *request)
{
    static request_server *const servers[REQUEST_KINDS] = {
        [REQUEST_DUMP] = dump, [REQUEST_LEAKS] = check_leaks, [REQUEST_START] = start,
        [REQUEST_STOP] = stop, [REQUEST_TRIM] = trim,         [REQUEST_HOLDERS] = find_holders,
    };
    roots_start();
    request_server *server = servers[request->form.kind];
    return server ? server(request) : OUTCOME_UNSUPPORTED;
}

void requests_listen(start_preparer *prepare)
{
    prepare_and_start = prepare;
    if (program_has_thread_sanitizer() || program_needs_no_library())
        return;
    /* A profiler installs the handler anyway, and then a request must still interrupt nothing. */
    if (!settings.takes_requests && !profiles_belong_here())
        return;
    request_channel_listen(settings.takes_requests ? serve : NULL);
}
