#include "report/commands/run/verdict.h"

#include "base/numbers.h"
#include "base/tool_protocol.h"
#include "report/commands/run/launches.h"
#include "report/commands/run/merged_leaks.h"
#include "report/commands/run/own_programs.h"
#include "report/commands/run/records.h"
#include "report/util/file.h"
#include "report/util/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define SILENT_END \
    "it crashed, was killed, is still running, changed its root or left by a raw system call"
#define STOPPED "a signal such as SIGTERM ended it, and only a process that exits is checked"
#define LIVING_CHILD "a child that it forked is still running"
#define CUT_SHORT "a child that it forked ended by _exit"
#define SILENT_CHILD \
    "a child that it forked crashed, was killed, changed its root or left by a raw system call"
#define HOST "it is installed, but loaded a library of the project's; name it in HPROF_PROGRAM"
#define UNSEEN_EXEC "it went on by exec as a program that did not load the library"
#define TOOL_NAME "hprof"
enum { UNCHECKED_LINES_SHOWN = 10, SKIPPED_NAMES_SHOWN = 30 };

/* A selected program's start. The children that it forks have the same time in their IDs. */
struct start {
    const char *id, *binary;
    bool has_report, tried_exec, was_stopped;
    bool has_own_library, has_python_package, is_ignored;
    bool was_alive; /* itself or a child of its forks, when the reports were read */
    size_t children_cut_short, silent_children;
    bool was_replaced; /* by a program that loaded the library */
};

struct unseen_launch {
    const char *binary, *reason;
};

struct gathering {
    struct key_table texts, start_times;
    ARRAY(struct start) starts; /* One for each of the times. */
    ARRAY(size_t) in_exec;      /* The starts whose successors have not been seen. */
    ARRAY(struct unseen_launch) unseen_launches;
    struct key_table child_ids;
    ARRAY(bool) is_silent_child; /* For each of those: nothing tells how its last holder ended. */
    struct key_table checked_names, skipped_names, unchecked_lines, excused_lines;
    struct key_table doubtful_names; /* Of the skipped, those that may be the project's. */
    size_t checked_count, unchecked_count;
    size_t excused_count; /* of the unchecked, those that do not fail the run */
    bool has_living, has_user_list;
    struct merged_leaks merged;
};

static void add_line(struct key_table *lines, const char *binary, const char *reason)
{
    char *line = checked_format("%s: %s", path_base_name(binary), reason);
    key_table_intern(lines, line);
    free(line);
}

static void add_unchecked(struct gathering *run, const char *binary, const char *reason)
{
    add_line(&run->unchecked_lines, binary, reason);
    run->unchecked_count++;
}

static void add_excused(struct gathering *run, const char *binary, const char *reason)
{
    add_line(&run->excused_lines, binary, reason);
    run->unchecked_count++;
    run->excused_count++;
}

static struct start *find_start(const struct gathering *run, const char *id)
{
    uint32_t index = key_table_find(&run->start_times, id, strcspn(id, "-"));
    return index == NO_INDEX ? NULL : &run->starts.items[index];
}

static void note_successor(struct gathering *run, const char *id)
{
    ARRAY_EACH (index, &run->in_exec) {
        struct start *start = &run->starts.items[*index];
        if (strcmp(strchrnul(start->id, '-'), strchrnul(id, '-')) == 0) {
            start->was_replaced = true;
            *index = run->in_exec.items[--run->in_exec.count];
            return;
        }
    }
}

static void note_exec(struct gathering *run, struct start *start)
{
    if (start->tried_exec)
        return;
    start->tried_exec = true;
    ARRAY_PUSH(&run->in_exec, (size_t)(start - run->starts.items));
}

static void add_start(struct gathering *run, enum run_event event, const char *id,
                      const char *binary)
{
    note_successor(run, id);
    if (event == RUN_EVENT_CHECK_OFF) {
        add_excused(run, binary, "it has HEAPCHECK=off");
    } else if (event != RUN_EVENT_SELECTED) {
        key_table_intern(&run->skipped_names, path_base_name(binary));
        if (!own_programs_is_surely_installed(binary) &&
            strcmp(path_base_name(binary), TOOL_NAME) != 0)
            key_table_intern(&run->doubtful_names, path_base_name(binary));
    } else if (key_table_add(&run->start_times, id, strcspn(id, "-")) == run->starts.count) {
        ARRAY_PUSH(&run->starts, (struct start){.id = key_table_intern(&run->texts, id),
                                                .binary = key_table_intern(&run->texts, binary)});
    }
}

static void note_child(struct gathering *run, struct start *start, const char *id)
{
    uint32_t index = key_table_add(&run->child_ids, id, strlen(id));
    if (index == run->is_silent_child.count)
        ARRAY_PUSH(&run->is_silent_child, true);
    run->is_silent_child.items[index] = true;
    start->silent_children++;
}

static void set_child_silent(struct gathering *run, struct start *start, const char *id,
                             bool is_silent)
{
    uint32_t index = key_table_find(&run->child_ids, id, strlen(id));
    if (index != NO_INDEX && run->is_silent_child.items[index] != is_silent) {
        run->is_silent_child.items[index] = is_silent;
        start->silent_children += is_silent ? 1 : -1;
    }
}

static void add_to_start(struct gathering *run, enum run_event event, const char *id)
{
    struct start *start = find_start(run, id);
    if (!start)
        return;
    if (event == RUN_EVENT_FORKED)
        note_child(run, start, id);
    else if (event == RUN_EVENT_EXEC && !strcmp(id, start->id))
        note_exec(run, start);
    else
        set_child_silent(run, start, id, event == RUN_EVENT_GOES_ON);
    start->children_cut_short += event == RUN_EVENT_CUT_SHORT;
}

static void note_host(struct gathering *run, const char *binary)
{
    if (!run->has_user_list && !own_programs_is_compiler_host(binary))
        add_excused(run, binary, HOST);
}

static void note_library(struct start *start, const char *library)
{
    if (start && own_programs_is_python_package(library))
        start->has_python_package = true;
    else if (start)
        start->has_own_library = true;
}

static void note_stop(struct start *start, const char *id)
{
    if (start && !strcmp(id, start->id))
        start->was_stopped = true;
}

static void add_event(enum run_event event, const char *id, const char *binary, void *run)
{
    if (event == RUN_EVENT_HOST)
        note_host(run, binary);
    else if (event == RUN_EVENT_LIBRARY)
        note_library(find_start(run, id), binary);
    else if (event == RUN_EVENT_STOPPED)
        note_stop(find_start(run, id), id);
    else if (run_event_is_start(event))
        add_start(run, event, id, binary);
    else if (!*binary)
        add_to_start(run, event, id);
}

static void read_report(struct gathering *run, const char *path)
{
    const char *name = path_base_name(path);
    struct start *start = find_start(run, name);
    if (!start || start->is_ignored)
        return;
    bool is_own = text_starts_with(name, start->id) && name[strlen(start->id)] == '.';
    start->has_report |= is_own;
    FILE *report = fopen(path, "re");
    const char *reason =
        report ? merged_leaks_add(&run->merged, report) : "its report is unreadable";
    if (report)
        fclose(report);
    if (!reason || *reason) {
        char *id = checked_format("%.*s", (int)strcspn(name, "."), name);
        set_child_silent(run, start, id, false);
        free(id);
    }
    if (!reason) {
        key_table_intern(&run->checked_names, path_base_name(start->binary));
        run->checked_count++;
    } else if (is_own || *reason) {
        add_unchecked(run, start->binary,
                      *reason ? reason : "it turned the check off, or ended during it");
    }
}

/* An installed command is checked only for want of the project's programs, or for its libraries. */
static void ignore_fallback(struct gathering *run, struct fallback fallback)
{
    bool needs_library = fallback.needs_own_library || run->unseen_launches.count;
    ARRAY_EACH (start, &run->starts)
        needs_library |= strcmp(start->binary, fallback.binary) != 0;
    ARRAY_EACH (start, &run->starts) {
        bool has_library =
            start->has_own_library || (start->has_python_package && !fallback.needs_own_library);
        start->is_ignored =
            needs_library && !has_library && !strcmp(start->binary, fallback.binary);
        if (start->is_ignored)
            key_table_intern(&run->skipped_names, path_base_name(start->binary));
        if (start->is_ignored && start->has_python_package)
            add_excused(run, start->binary, HOST);
    }
}

static void add_missing(struct gathering *run, const struct start *start)
{
    if (!start->has_report && !start->was_replaced)
        add_unchecked(run, start->binary,
                      start->was_stopped  ? STOPPED
                      : start->tried_exec ? UNSEEN_EXEC
                                          : SILENT_END);
    else if (start->was_alive)
        add_unchecked(run, start->binary, LIVING_CHILD);
    for (size_t i = 0; i < start->children_cut_short; i++)
        add_excused(run, start->binary, CUT_SHORT);
    for (size_t i = 0; !start->was_alive && i < start->silent_children; i++)
        add_excused(run, start->binary, SILENT_CHILD);
}

static void add_unseen_launch(const char *binary, const char *reason, void *context)
{
    struct gathering *run = context;
    ARRAY_PUSH(&run->unseen_launches,
               (struct unseen_launch){key_table_intern(&run->texts, binary),
                                      key_table_intern(&run->texts, reason)});
}

static void gather(struct gathering *run, const char *folder, struct fallback fallback)
{
    records_each_event(folder, add_event, run);
    launches_each_unseen(folder, add_unseen_launch, run);
    if (fallback.binary)
        ignore_fallback(run, fallback);
    /* First, so that none can end between the reading of its report and this. */
    ARRAY_EACH (start, &run->starts)
        run->has_living |= start->was_alive = records_show_life(folder, start->id);
    record_list reports = records_list(folder, RUN_VERDICT_SUFFIX);
    ARRAY_EACH (path, &reports)
        read_report(run, *path);
    record_list_free(&reports);
    if (run->merged.total.blocks < run->merged.most_claimed.blocks) {
        run->merged.total = run->merged.most_claimed;
        key_table_intern(&run->merged.notes,
                         "hprof: some stacks are missing: a forked process was to report them, "
                         "but was killed or is still running");
    }
    ARRAY_EACH (start, &run->starts)
        if (!start->is_ignored)
            add_missing(run, start);
    ARRAY_EACH (launch, &run->unseen_launches)
        add_excused(run, launch->binary, launch->reason);
}

/* The one that matters often starts last. */
static char *names_text(const struct key_table *names, size_t limit)
{
    size_t count = names->keys.count, shown = size_min(count, limit);
    const char **latest = checked_calloc(limit, sizeof *latest);
    for (size_t i = 0; i < shown; i++)
        latest[i] = names->keys.items[count - shown + i].bytes;
    char *text = text_list(latest, shown, count);
    free(latest);
    return text;
}

static void explain_no_verdict(const struct gathering *run, const char *user_list)
{
    char *skipped = names_text(&run->skipped_names, SKIPPED_NAMES_SHOWN);
    if (run->unchecked_count)
        notice("no verdict: no process could be checked");
    else if (!*skipped)
        notice("no verdict: no program loaded the library");
    else if (user_list)
        notice("no verdict: HPROF_PROGRAM=%s matches none of the programs that ran: %s", user_list,
               skipped);
    else
        notice("no verdict: only installed programs loaded the library: %s; to check those, name "
               "them in HPROF_PROGRAM",
               skipped);
    free(skipped);
    if (key_table_has(&run->skipped_names, TOOL_NAME))
        notice("an hprof run inside this one gives its own verdict, so it needs none around it");
}

static void name_doubtful_skips(const struct gathering *run)
{
    char *names = names_text(&run->doubtful_names, SKIPPED_NAMES_SHOWN);
    if (*names && run->has_user_list)
        notice("left out by HPROF_PROGRAM: %s", names);
    else if (*names)
        notice("left out as installed, since PATH leads there: %s; HPROF_PROGRAM can name them",
               names);
    free(names);
}

static void print_unchecked(const struct key_table *lines)
{
    size_t shown = size_min(lines->keys.count, UNCHECKED_LINES_SHOWN);
    for (size_t i = 0; i < shown; i++)
        notice("no leak check of %s", (const char *)lines->keys.items[i].bytes);
    if (shown < lines->keys.count)
        notice("nor of %zu more", lines->keys.count - shown);
}

static enum verdict conclude(const struct gathering *run, const char *user_list,
                             bool allows_unchecked)
{
    const struct merged_leaks *merged = &run->merged;
    print_unchecked(&run->excused_lines);
    print_unchecked(&run->unchecked_lines);
    if (!run->checked_count) {
        explain_no_verdict(run, user_list);
        return VERDICT_NONE;
    }
    name_doubtful_skips(run);
    char *names = names_text(&run->checked_names, SHORT_LIST_ITEMS);
    notice("checked %zu process%s of %s", run->checked_count, run->checked_count == 1 ? "" : "es",
           names);
    free(names);
    if (merged->bad_frees)
        notice("skipped %" PRIu64 " double or invalid frees", merged->bad_frees);
    bool is_incomplete = run->unchecked_count > run->excused_count && !allows_unchecked;
    if (merged->total.blocks)
        notice("leaked %" PRIu64 " bytes in %" PRIu64 " blocks", merged->total.bytes,
               merged->total.blocks);
    else if (is_incomplete)
        notice("no verdict: those have no leaks, but %zu more could not be checked; "
               "--allow-unchecked accepts that",
               run->unchecked_count);
    else if (run->unchecked_count)
        notice("those have no leaks; %zu more could not be checked", run->unchecked_count);
    else
        notice("no leaks found");
    if (merged->total.blocks || merged->bad_frees)
        return VERDICT_LEAKS;
    return is_incomplete ? VERDICT_NONE : VERDICT_CLEAN;
}

enum verdict verdict_print(const char *folder, struct fallback fallback, const char *user_list,
                           bool allows_unchecked, bool leaves_orphans)
{
    struct gathering run = {.has_user_list = user_list};
    gather(&run, folder, fallback);
    if (leaves_orphans && !run.has_living)
        add_excused(&run, "what the command left running",
                    "it may yet start programs of the project's");
    merged_leaks_print(&run.merged, stderr);
    enum verdict verdict = conclude(&run, user_list, allows_unchecked);
    merged_leaks_free(&run.merged);
    key_table_free(&run.texts);
    key_table_free(&run.start_times);
    key_table_free(&run.child_ids);
    free(run.is_silent_child.items);
    key_table_free(&run.checked_names);
    key_table_free(&run.skipped_names);
    key_table_free(&run.unchecked_lines);
    key_table_free(&run.excused_lines);
    key_table_free(&run.doubtful_names);
    free(run.starts.items);
    free(run.in_exec.items);
    free(run.unseen_launches.items);
    return verdict;
}
