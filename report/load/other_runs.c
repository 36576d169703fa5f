#include "report/load/other_runs.h"

#include "report/load/stamp.h"
#include "report/read/read.h"
#include "report/util/spooled.h"

#include <stdlib.h>
#include <string.h>

/* What a process's newest file says of it. The tokens are interned, and NULL if they are absent. */
struct origin {
    const char *run, *job;
    int64_t start_ns, end_ns;
    bool is_known, has_exited;
};

struct process {
    struct run_file *first, *newest;
    struct origin origin;
};

typedef ARRAY(struct process) process_array;

/* Of a token that reads PID-TIME, or 0. */
static int64_t time_in(const char *token)
{
    const char *dash = token ? strchr(token, '-') : NULL;
    return dash ? strtoll(dash + 1, NULL, 10) : 0;
}

static const char *token_of(const struct profile *profile, const char *fact,
                            struct key_table *tokens)
{
    const char *token = profile_fact(profile, fact);
    return token ? key_table_intern(tokens, token) : NULL;
}

static struct origin read_origin(const char *path, struct key_table *tokens)
{
    struct error error;
    bool is_file = path && (path_is_regular(path) || spooled_find(path));
    struct profile *profile = is_file ? profile_read_file(path, &error) : NULL;
    if (!profile)
        return (struct origin){0};
    struct origin origin = {.run = token_of(profile, "run", tokens),
                            .job = token_of(profile, "job", tokens),
                            .start_ns = time_in(profile_fact(profile, "process")),
                            .end_ns = value_add(profile->time_ns, profile->duration_ns),
                            .is_known = true,
                            .has_exited = !strcmp(profile_fact(profile, "reason") ?: "", "exit")};
    profile_free(profile);
    return origin;
}

static void mark(const struct process *process)
{
    for (struct run_file *file = process->first; file <= process->newest; file++)
        file->is_of_other_run = process->origin.is_known;
}

/* Whether the processes ran wholly before or after the first process's run, and so are not its own.
 */
static bool are_apart(const process_array *processes, const struct origin *first)
{
    bool are_before = true, are_after = first->has_exited;
    ARRAY_EACH (process, processes) {
        const struct origin *origin = &process->origin;
        are_before &= origin->end_ns < time_in(first->run);
        are_after &= origin->start_ns > first->end_ns && origin->run != first->run;
    }
    return are_before || are_after;
}

/* A job moves aside the earlier files of its own ranks only. So the jobs that count are those of
 * which the newest job's lowest rank still has files, and all that one `hprof run` has started. */
static void mark_earlier_jobs(const process_array *ranks, bool marks_all)
{
    const struct process *newest = ranks->items, *lowest = ranks->items;
    ARRAY_EACH (rank, ranks)
        newest = rank->origin.start_ns > newest->origin.start_ns ? rank : newest;
    while (lowest->origin.job != newest->origin.job)
        lowest++;
    struct key_table jobs = {0};
    ARRAY_EACH (rank, ranks) {
        if (rank->first->rank == lowest->first->rank ||
            (rank->origin.run && rank->origin.run == newest->origin.run))
            key_table_intern(&jobs, rank->origin.job ?: "");
    }
    ARRAY_EACH (rank, ranks) {
        const char *job = rank->origin.job ?: "";
        if (marks_all || !key_table_has(&jobs, job))
            mark(rank);
    }
    key_table_free(&jobs);
}

/* A stamp is much quicker to read than a profile. */
static void keep_doubtful(process_array *children, const char *first_process)
{
    uint64_t run = first_process && children->count ? stamp_run_of(first_process) : 0;
    size_t count = first_process ? children->count : 0;
    children->count = 0;
    for (size_t i = 0; i < count; i++) {
        if (!run || stamp_run_of(children->items[i].newest->path) != run)
            children->items[children->count++] = children->items[i];
    }
}

void other_runs_mark(run_file_array *files, bool is_heap, const char *named)
{
    process_array ranks = {0}, children = {0};
    const char *first_process = named;
    struct run_file *first = files->items;
    ARRAY_EACH (file, files) {
        first = run_file_is_same_series(first, file) ? first : file;
        if (file->is_heap != is_heap || !run_file_is_newest(files, file))
            continue;
        struct process process = {.first = first, .newest = file};
        if (file->rank >= 0)
            ARRAY_PUSH(&ranks, process);
        else if (!run_file_is_childs(file))
            first_process = named ?: file->path;
        else
            ARRAY_PUSH(&children, process);
    }
    keep_doubtful(&children, first_process);
    struct key_table tokens = {0};
    struct origin origin =
        read_origin(ranks.count || children.count ? first_process : NULL, &tokens);
    const char *run = origin.run;
    /* Runs that overlap share a folder, and older versions left their children's CPU profiles. */
    ARRAY_EACH (child, &children) {
        child->origin = read_origin(run ? child->newest->path : NULL, &tokens);
        /* The numbered files of replicas that run side by side are meant to be summed. */
        bool is_replica = (is_heap || !named) &&
                          !are_apart(&(process_array){.items = child, .count = 1}, &origin);
        if (child->origin.run && child->origin.run != run && !is_replica)
            mark(child);
    }
    /* Each rank begins a run of its own, as its launcher may be on another machine. */
    ARRAY_EACH (rank, &ranks)
        rank->origin = read_origin(rank->newest->path, &tokens);
    if (ranks.count)
        mark_earlier_jobs(&ranks, are_apart(&ranks, &origin));
    key_table_free(&tokens);
    free(ranks.items);
    free(children.items);
}
