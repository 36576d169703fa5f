#include "report/commands/run/verdict.h"

#include "base/tool_protocol.h"
#include "report/commands/run/merged_leaks.h"
#include "report/commands/run/records.h"
#include "report/util/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define SILENT_END "it crashed, was killed, is still running, or left by exec or a raw system call"
enum { UNCHECKED_LINES_SHOWN = 10 };

/* A selected program's start. The children that it forks have the same time in their IDs. */
struct start {
    const char *id, *binary;
    bool has_report;
};

struct gathering {
    struct key_table texts, start_times;
    ARRAY(struct start) starts; /* One for each of the times. */
    struct key_table checked_names, skipped_names, unchecked_lines;
    size_t checked_count, unchecked_count;
    struct merged_leaks merged;
};

static void add_event(struct gathering *run, char *entry)
{
    const char *event = strsep(&entry, " "), *id = strsep(&entry, " "), *binary = entry;
    if (!binary)
        return;
    if (*event != RUN_EVENT_SELECTED)
        key_table_intern(&run->skipped_names, path_base_name(binary));
    else if (key_table_add(&run->start_times, id, strcspn(id, "-")) == run->starts.count)
        ARRAY_PUSH(&run->starts, (struct start){.id = key_table_intern(&run->texts, id),
                                                .binary = key_table_intern(&run->texts, binary)});
}

static void read_events(struct gathering *run, const char *folder)
{
    char *path = path_within(folder, RUN_EVENTS_NAME), *entry = NULL;
    FILE *events = fopen(path, "re");
    for (size_t capacity = 0; events && getdelim(&entry, &capacity, '\0', events) >= 0;)
        add_event(run, entry);
    if (events)
        fclose(events);
    free(entry);
    free(path);
}

static void add_unchecked(struct gathering *run, const char *binary, const char *reason)
{
    char *line = checked_format("%s: %s", path_base_name(binary), reason);
    key_table_intern(&run->unchecked_lines, line);
    run->unchecked_count++;
    free(line);
}

static void read_report(struct gathering *run, const char *path, const char *ignored_binary)
{
    const char *name = path_base_name(path);
    uint32_t index = key_table_find(&run->start_times, name, strcspn(name, "-"));
    struct start *start = index == NO_INDEX ? NULL : &run->starts.items[index];
    if (!start || start->binary == ignored_binary)
        return;
    bool is_own = text_starts_with(name, start->id) && name[strlen(start->id)] == '.';
    start->has_report |= is_own;
    FILE *report = fopen(path, "re");
    const char *reason =
        report ? merged_leaks_add(&run->merged, report) : "its report is unreadable";
    if (report)
        fclose(report);
    if (!reason) {
        key_table_intern(&run->checked_names, path_base_name(start->binary));
        run->checked_count++;
    } else if (is_own || *reason) {
        add_unchecked(run, start->binary, *reason ? reason : "it turned the check off");
    }
}

static void gather(struct gathering *run, const char *folder, const char *fallback)
{
    read_events(run, folder);
    const char *ignored_binary = NULL;
    ARRAY_EACH (start, &run->starts)
        if (fallback && strcmp(start->binary, fallback) != 0)
            ignored_binary = key_table_intern(&run->texts, fallback);
    record_list reports = records_list(folder, RUN_VERDICT_SUFFIX);
    ARRAY_EACH (path, &reports)
        read_report(run, *path, ignored_binary);
    record_list_free(&reports);
    ARRAY_EACH (start, &run->starts)
        if (!start->has_report && start->binary != ignored_binary)
            add_unchecked(run, start->binary, SILENT_END);
}

static char *names_text(const struct key_table *names)
{
    struct short_list list = {0};
    ARRAY_EACH (name, &names->keys)
        short_list_add(&list, name->bytes);
    return short_list_text(&list);
}

static void explain_no_verdict(const struct gathering *run, const char *user_list)
{
    char *skipped = names_text(&run->skipped_names);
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
}

static enum verdict conclude(const struct gathering *run, const char *user_list)
{
    const struct merged_leaks *merged = &run->merged;
    const struct key_table *unchecked = &run->unchecked_lines;
    for (size_t i = 0; i < unchecked->keys.count && i < UNCHECKED_LINES_SHOWN; i++)
        notice("no leak check of %s", (const char *)unchecked->keys.items[i].bytes);
    if (!run->checked_count) {
        explain_no_verdict(run, user_list);
        return VERDICT_NONE;
    }
    char *names = names_text(&run->checked_names);
    notice("checked %zu process%s of %s", run->checked_count, run->checked_count == 1 ? "" : "es",
           names);
    free(names);
    if (merged->bad_frees)
        notice("skipped %" PRIu64 " double or invalid frees", merged->bad_frees);
    if (merged->total.blocks)
        notice("leaked %" PRIu64 " bytes in %" PRIu64 " blocks", merged->total.bytes,
               merged->total.blocks);
    else if (run->unchecked_count)
        notice("those have no leaks; %zu more could not be checked", run->unchecked_count);
    else
        notice("no leaks found");
    return merged->total.blocks || merged->bad_frees ? VERDICT_LEAKS : VERDICT_CLEAN;
}

enum verdict verdict_print(const char *folder, const char *fallback, const char *user_list)
{
    struct gathering run = {0};
    gather(&run, folder, fallback);
    merged_leaks_print(&run.merged, stderr);
    enum verdict verdict = conclude(&run, user_list);
    merged_leaks_free(&run.merged);
    key_table_free(&run.texts);
    key_table_free(&run.start_times);
    key_table_free(&run.checked_names);
    key_table_free(&run.skipped_names);
    key_table_free(&run.unchecked_lines);
    free(run.starts.items);
    return verdict;
}
