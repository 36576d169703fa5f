#include "heapdump/holders/holders.h"

#include "base/message.h"
#include "base/os/files.h"
#include "base/os/os.h"
#include "base/os/own_files.h"
#include "heapdump/holders/graph.h"
#include "heapdump/leaks/inherited.h"
#include "heapdump/leaks/tool.h"
#include "heapdump/resident.h"
#include "heapdump/scan/snapshot.h"
#include "heapdump/scan/stopped_heap.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#define PURPOSE "holders"

struct job {
    const char *path, *reason;
    const struct holders_request *request;
    struct scan_caller caller;
    int descriptor;
    bool is_written, succeeded;
};

static int write_records(struct world *world, struct memory_map *map, void *context)
{
    struct job *job = context;
    /* A thread that got away may have moved a few pointers, which is no reason to start again. */
    if (job->is_written)
        return 0;
    struct holders_stream stream = {.descriptor = job->descriptor};
    struct own_array command = {0};
    if (job->request)
        job->request->begin_graph(job->request->context);
    holders_stream_bytes(&stream, HOLDERS_MAGIC, strlen(HOLDERS_MAGIC));
    HOLDERS_PUT(&stream, HOLDERS_PROCESS, world->process_id, os_clock_ns(CLOCK_REALTIME),
                survey_index_limit());
    holders_stream_text(&stream, own_files_command_line(&command) ? command.data : "?");
    holders_stream_text(&stream, job->reason);
    const struct root_sources sources = {map, world, &job->caller, leak_threads_have_vanished()};
    int error = holders_graph_write(&sources, &stream);
    own_array_free(&command);
    if (!error)
        HOLDERS_PUT(&stream, HOLDERS_END);
    holders_stream_flush(&stream);
    job->is_written = true;
    return error ?: stream.error;
}

static bool write_graph(struct job *job, int descriptor)
{
    if (resident_is_mostly_foreign())
        message_print(RESIDENT_FOREIGN_TEXT ", and has no holders");
    job->descriptor = descriptor;
    return stopped_heap_visit(PURPOSE, write_records, job).is_done;
}

static bool name_graph(const struct job *job, char graph_path[PATH_MAX])
{
    if (snprintf(graph_path, PATH_MAX, "%s" HOLDERS_GRAPH_SUFFIX, job->path) < PATH_MAX)
        return true;
    message_print("no " PURPOSE ": %s", message_error_text(ENAMETOOLONG));
    return false;
}

static void write_file(void *context)
{
    struct job *job = context;
    char graph_path[PATH_MAX], new_path[PATH_MAX + sizeof ".new"];
    if (!name_graph(job, graph_path))
        return;
    snprintf(new_path, sizeof new_path, "%s.new", graph_path);
    file_remove(new_path);
    int file = descriptor_open(new_path, O_WRONLY | O_CREAT | O_EXCL);
    bool is_written = file >= 0 && write_graph(job, file);
    int error = file < 0 ? file : file_close(file);
    if (is_written && !error)
        error = file_rename(new_path, graph_path);
    if (error)
        message_print("cannot write %s: %s", graph_path, message_error_text(error));
    if (!(job->succeeded = is_written && !error))
        file_remove(new_path);
}

/* The program removes the graph once it has written the profile. */
static void convert(void *context)
{
    struct job *job = context;
    char graph_path[PATH_MAX];
    if (!name_graph(job, graph_path))
        return;
    struct own_array paths = {0}, answer = {0};
    job->succeeded = own_array_append(&paths, graph_path, strlen(graph_path) + 1) &&
                     own_array_append(&paths, job->path, strlen(job->path) + 1) &&
                     leak_tool_ask(HOLDERS_CONVERT_OPTION, &paths, &answer);
    own_array_free(&paths);
    own_array_free(&answer);
    if (!job->succeeded)
        message_print("%s was not written, since the hprof program is missing or has failed. "
                      "Run: hprof holders --output=%s %s",
                      job->path, job->path, graph_path);
}

static bool take_turn(void (*work)(void *job), struct job *job, bool may_wait)
{
    enum scan_turn turn = stopped_heap_take_turn(work, job, may_wait);
    if (turn != SCAN_TURN_HAD)
        message_print("no " PURPOSE ": %s", stopped_heap_turn_text(turn));
    return turn == SCAN_TURN_HAD;
}

static void write_and_convert(void *context)
{
    struct job *job = context;
    job->caller = scan_caller_of_library();
    if (!snapshot_run(write_file, job, sizeof *job))
        write_file(job);
    if (job->succeeded)
        convert(job);
}

bool holders_write(const char *path, const char *reason)
{
    struct job job = {.path = path, .reason = reason};
    return take_turn(write_and_convert, &job, true) && job.succeeded;
}

static void begin_file(void *context)
{
    struct job *job = context;
    job->caller = scan_caller_of_library();
    snapshot_wait_for_all(); /* an earlier graph must not land on top of this one */
    if (!(job->succeeded = snapshot_start(write_file, job, -1)))
        write_file(job);
}

bool holders_begin_graph(const char *path, const char *reason)
{
    struct job job = {.path = path, .reason = reason};
    stopped_heap_take_turn(begin_file, &job, false);
    return job.succeeded;
}

static void wait_and_convert(void *job)
{
    snapshot_wait_for_all();
    convert(job);
}

bool holders_finish(const char *path)
{
    struct job job = {.path = path};
    return take_turn(wait_and_convert, &job, true) && job.succeeded;
}

static void write_and_finish(void *context)
{
    struct job *job = context;
    job->request->finish(write_graph(job, job->request->descriptor), job->request->context);
}

static void serve_request(void *context)
{
    struct job *job = context;
    job->caller = scan_caller_interrupted(job->request->interrupted);
    if (!snapshot_start(write_and_finish, job, job->request->descriptor))
        write_and_finish(job);
}

void holders_from_signal(struct holders_request request)
{
    struct job job = {.reason = "request", .request = &request};
    if (!take_turn(serve_request, &job, false))
        request.finish(false, request.context);
}
