#include "report/load/input.h"

#include "base/numbers.h"
#include "base/sort.h"
#include "base/tool_protocol.h"
#include "report/load/intervals.h"
#include "report/load/stamp.h"
#include "report/model/merge.h"
#include "report/read/read.h"
#include "report/util/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Which dumps count is known only once all are read. To bound memory, only this many stay loaded
 * until then; the others are read a second time. */
enum { HELD_DUMPS_MAX = 4 };

#define LAST_INTERVAL_ONLY \
    "Allocations and the peak are the last interval's; --since adds earlier ones."

struct dump {
    const char *path;
    uint32_t process, program; /* A process that calls exec runs several programs. */
    int64_t number, time_ns;
    size_t position;
    int64_t peak_bytes;
    bool precedes_exec;
    bool ends_interval; /* Allocations count from zero after it. */
    bool is_live_checkpoint, has_wanted_type;
    bool is_overtaken;       /* It stands in for a live checkpoint. */
    struct profile *profile; /* NULL if it must be read again. */
};

struct loader {
    struct input *input;
    const struct path_list *list;
    struct input_request request;
    struct error *error;
    struct key_table process_names;
    ARRAY(uint32_t) processes; /* For each of those names. */
    ARRAY(struct dump) dumps;
};

static void lift_label_to_type(struct profile *profile, const char *key, const char *name,
                               const char *unit)
{
    if (profile_find_type(profile, name) != NO_INDEX)
        return;
    profile_add_type(profile, name, unit);
    ARRAY_EACH (sample, &profile->samples) {
        const struct label *lifted = sample_find_label(sample, key);
        if (!lifted)
            continue;
        sample->values[profile->types.count - 1] = lifted->number;
        struct label *others =
            arena_allocate(&profile->values, sample->label_count * sizeof(*others));
        size_t count = 0;
        for (size_t i = 0; i < sample->label_count; i++)
            if (&sample->labels[i] != lifted)
                others[count++] = sample->labels[i];
        sample->labels = others;
        sample->label_count = count;
    }
}

/* As facts, so that a sum that is saved still tells. */
static void note_shortfalls(const struct loader *loader, struct profile *profile, const char *path)
{
    bool is_interval = profile_is_heap(profile) ? profile_fact(profile, "resets") != NULL
                                                : text_ends_with(path, CPU_SUFFIX);
    if (is_interval && key_table_has(&loader->list->after_gap, path) &&
        (loader->request.has_all_dumps || !profile_is_heap(profile)))
        profile_add_fact(
            profile, "gap",
            "the first intervals are gone, as after HPROF_KEEP; --since can choose a later time");
    if (loader->request.wants_end && key_table_has(&loader->list->newest, path) &&
        !profile_has_reason(profile, "checkpoint") && stamp_lacks_ending(path))
        profile_add_fact(
            profile, "missing_end",
            "the process wrote no last file: it was killed, could not write, or these are copies");
}

static struct profile *read_profile(const struct loader *loader, const char *path)
{
    struct profile *profile = profile_read_file(path, loader->error);
    if (profile)
        note_shortfalls(loader, profile, path);
    if (profile && loader->request.sums_kept &&
        profile_find_type(profile, "leaked_space") != NO_INDEX) {
        if (!*profile->default_type)
            profile->default_type = profile->types.items[profile->types.count - 1].name;
        lift_label_to_type(profile, "kept_blocks", KEPT_OBJECTS, "count");
        lift_label_to_type(profile, "kept_bytes", KEPT_SPACE, "bytes");
    }
    return profile;
}

/* Takes over the profile. */
static bool add_to_sum(struct loader *loader, struct profile *profile, const char *path,
                       size_t older_dump_count)
{
    struct input *input = loader->input;
    ARRAY_EACH (source, &input->sources) {
        if (!profiles_same_kind(source->profile, profile))
            continue;
        source->older_dump_count += older_dump_count;
        source_add(source, profile);
        profile_free(profile);
        return true;
    }
    ARRAY_PUSH(&input->sources, source_of(profile, path));
    input->sources.items[input->sources.count - 1].older_dump_count = older_dump_count;
    return input->sources.count <= INPUT_MAX_KINDS || loader->request.takes_any_kinds ||
           FAIL(loader->error, "%s: its sample types fit neither %s nor %s", path,
                input->sources.items[0].path, input->sources.items[1].path);
}

/* Returns the name's number. A new name is one of `process`, or with NO_INDEX of a new process. */
static uint32_t add_process_name(struct loader *loader, const char *name, uint32_t process)
{
    uint32_t index = key_table_add(&loader->process_names, name, strlen(name));
    if (index == loader->processes.count)
        ARRAY_PUSH(&loader->processes, process == NO_INDEX ? index : process);
    return index;
}

/* Dumps are of one process if they share the `process` fact, which survives renaming the files, or
 * the prefix and PID, which survive an exec. */
static bool identify_process(struct loader *loader, struct dump *dump)
{
    const char *token = profile_fact(dump->profile, "process");
    const char *pid = profile_fact(dump->profile, "pid");
    int prefix_length = (int)path_split_dump_name(dump->path, &dump->number);
    uint32_t process = NO_INDEX;
    if (prefix_length && (pid || !token)) {
        char *name = checked_format("%s %.*s", pid ? pid : "", prefix_length, dump->path);
        uint32_t known =
            token ? key_table_find(&loader->process_names, token, strlen(token)) : NO_INDEX;
        dump->program = add_process_name(
            loader, name, known == NO_INDEX ? NO_INDEX : loader->processes.items[known]);
        process = loader->processes.items[dump->program];
        free(name);
    }
    if (token) {
        dump->program = add_process_name(loader, token, process);
        process = loader->processes.items[dump->program];
    }
    dump->process = process;
    return process != NO_INDEX;
}

/* Returns false for a file that belongs to no series. */
static bool identify_dump(struct loader *loader, struct dump *dump)
{
    const struct profile *profile = dump->profile;
    bool is_a_moment = profile_is_heap(profile) || profile_is_holders(profile);
    if (!is_a_moment || !identify_process(loader, dump))
        return false;
    int64_t number;
    if (profile_number_fact(profile, "dump", &number, 1))
        dump->number = number;
    dump->time_ns = profile->time_ns;
    dump->ends_interval = profile_fact(profile, "resets") != NULL;
    dump->is_live_checkpoint = profile_is_live_checkpoint(profile);
    uint32_t peak = profile_find_type(profile, "peak_space");
    dump->peak_bytes = peak == NO_INDEX ? 0 : profile_total(profile, peak);
    dump->precedes_exec = profile_has_reason(profile, "exec");
    const char *wanted = loader->request.wanted_type;
    dump->has_wanted_type = !wanted || profile_find_named_type(profile, wanted) != NO_INDEX;
    return true;
}

static bool needs_whole_dump(const struct dump *dump)
{
    return dump->is_live_checkpoint && !dump->has_wanted_type;
}

/* NULL if there is none, or it is among those given. A dump that was never finished leaves a gap of
 * one number. */
static const char *find_dump_before(const struct loader *loader, const char *path)
{
    int64_t number;
    int length = (int)path_split_dump_name(path, &number);
    for (int back = 1; length && back <= 2 && !loader->request.has_all_dumps; back++) {
        char *name = checked_format("%.*s.%04" PRId64 HEAP_SUFFIX, length, path, number - back);
        const char *before = key_table_intern(&loader->input->found_paths, name);
        free(name);
        ARRAY_EACH (given, &loader->list->profiles)
            if (strcmp(*given, before) == 0 || paths_name_same_file(*given, before))
                return NULL;
        if (path_is_regular(before))
            return before;
    }
    return NULL;
}

static bool take_file(struct loader *loader, const char *path)
{
    struct dump dump = {
        .path = path,
        .position = loader->dumps.count,
        .profile = read_profile(loader, path),
    };
    if (!dump.profile)
        return false;
    if (!identify_dump(loader, &dump))
        return add_to_sum(loader, dump.profile, path, 0);
    if (loader->dumps.count >= HELD_DUMPS_MAX && path_is_regular(path)) {
        profile_free(dump.profile);
        dump.profile = NULL;
    }
    ARRAY_PUSH(&loader->dumps, dump);
    return true;
}

static struct profile *take_dump_profile(const struct loader *loader, struct dump *dump)
{
    struct profile *profile = dump->profile;
    dump->profile = NULL;
    profile = profile ?: read_profile(loader, dump->path);
    if (profile && dump->is_overtaken)
        profile_add_fact(profile, "warning",
                         "The heap grew after this dump. A later one has only the live blocks; "
                         "--inuse_space shows it.");
    return profile;
}

static int compare_moments(const struct dump *a, const struct dump *b)
{
    if (a->number != b->number)
        return COMPARE(a->number, b->number);
    return COMPARE(a->time_ns, b->time_ns);
}

static int compare_dumps(const void *left, const void *right)
{
    const struct dump *a = left, *b = right;
    if (a->process != b->process)
        return COMPARE(a->process, b->process);
    int order = compare_moments(a, b);
    return order ? order : COMPARE(a->position, b->position);
}

/* With HEAP_PROFILE_CLEANUP=false, a prefix has the dumps of earlier runs too. Of sorted dumps. */
static void drop_superseded_processes(struct loader *loader)
{
    struct dump *dumps = loader->dumps.items;
    size_t kept = 0;
    for (size_t first = 0, end = 0; first < loader->dumps.count; first = end) {
        bool is_wanted = false;
        for (; end < loader->dumps.count && dumps[end].process == dumps[first].process; end++)
            is_wanted |= !key_table_has(&loader->list->older, dumps[end].path);
        for (size_t i = first; i < end; i++) {
            if (is_wanted)
                dumps[kept++] = dumps[i];
            else
                profile_free(dumps[i].profile);
        }
    }
    loader->dumps.count = kept;
}

/* Of sorted dumps. */
static void let_whole_dumps_stand_in(struct loader *loader)
{
    struct dump *last_kept = loader->dumps.items, *end = last_kept + loader->dumps.count;
    for (struct dump *dump = last_kept + 1; dump < end; dump++) {
        bool gives_way = needs_whole_dump(dump) && last_kept->process == dump->process &&
                         last_kept->has_wanted_type;
        last_kept->is_overtaken |= gives_way;
        if (gives_way)
            profile_free(dump->profile);
        else
            *++last_kept = *dump;
    }
    loader->dumps.count = last_kept + 1 - loader->dumps.items;
}

/* For any dump but a process's last. An exec may have failed. */
static bool is_followed_by_reset(const struct dump *dump)
{
    return dump->ends_interval || (dump->precedes_exec && dump[1].program != dump->program);
}

/* Of the stretches in which a process counted its peak anew, the one with the highest. */
static const struct dump *find_peak(const struct dump *oldest, const struct dump *newest)
{
    const struct dump *highest = newest;
    for (const struct dump *dump = oldest; dump < newest; dump++) {
        if (is_followed_by_reset(dump) && dump->peak_bytes > highest->peak_bytes)
            highest = dump;
    }
    return highest;
}

static bool add_older_dumps(struct loader *loader, struct profile *profile, struct dump *oldest,
                            struct dump *newest)
{
    const struct dump *peak = find_peak(oldest, newest);
    for (struct dump *dump = oldest; dump < newest; dump++) {
        if (!is_followed_by_reset(dump))
            continue;
        struct profile *older = take_dump_profile(loader, dump);
        if (!older)
            return false;
        intervals_add_older(profile, older, dump == peak);
        profile_free(older);
    }
    return true;
}

static bool sum_process(struct loader *loader, struct dump *oldest, struct dump *last)
{
    struct dump *newest = oldest;
    while (compare_moments(newest, last) != 0)
        newest++;
    struct profile *profile = take_dump_profile(loader, newest);
    if (profile && !newest->is_live_checkpoint &&
        !add_older_dumps(loader, profile, oldest, newest)) {
        profile_free(profile);
        return false;
    }
    if (profile && newest->ends_interval && newest->number > 1 && !loader->request.has_all_dumps &&
        oldest == newest && key_table_has(&loader->list->newest, newest->path))
        profile_add_fact(profile, "warning", LAST_INTERVAL_ONLY);
    bool ok = profile && add_to_sum(loader, profile, newest->path, newest - oldest);
    /* Copies of one dump add up, like any file that is given twice. */
    for (struct dump *copy = newest + 1; ok && copy <= last; copy++) {
        profile = take_dump_profile(loader, copy);
        ok = profile && add_to_sum(loader, profile, copy->path, 0);
    }
    return ok;
}

static bool sum_dumps(struct loader *loader)
{
    struct dump *dumps = loader->dumps.items;
    for (size_t first = 0, i = 0; i < loader->dumps.count; i++) {
        if (i + 1 < loader->dumps.count && dumps[i + 1].process == dumps[i].process)
            continue;
        if (!sum_process(loader, &dumps[first], &dumps[i]))
            return false;
        first = i + 1;
    }
    return true;
}

/* How many of the last dumps form a series: those of the last program, if all are of one process.
 */
static size_t series_length(const struct loader *loader)
{
    const struct dump *first = loader->dumps.items, *last = first + loader->dumps.count - 1;
    if (loader->input->sources.count || first->process != last->process)
        return 0;
    while (first->program != last->program)
        first++;
    return compare_moments(first, last) != 0 ? last - first + 1 : 0;
}

static bool load_series(struct loader *loader, size_t length)
{
    struct dump *dumps = loader->dumps.items + loader->dumps.count - length;
    size_t kept = size_min(length, INPUT_MAX_SERIES);
    loader->input->series_length = length;
    for (size_t i = 0; i < kept; i++) {
        struct dump *dump = &dumps[i * (length - 1) / size_max(kept - 1, 1)];
        struct profile *profile = take_dump_profile(loader, dump);
        if (!profile)
            return false;
        ARRAY_PUSH(&loader->input->sources, source_of(profile, dump->path));
    }
    return true;
}

bool input_load(struct input *input, const struct path_list *list, struct input_request request,
                struct error *error)
{
    const path_array *paths = &list->profiles;
    struct loader loader = {.input = input, .list = list, .request = request, .error = error};
    ARRAY_RESERVE(&loader.processes, 1);
    bool ok = true;
    for (size_t i = 0; ok && i < paths->count; i++)
        ok = take_file(&loader, paths->items[i]);
    for (size_t i = 0; ok && i < loader.dumps.count; i++) {
        const struct dump *dump = &loader.dumps.items[i];
        const char *before = needs_whole_dump(dump) ? find_dump_before(&loader, dump->path) : NULL;
        ok = !before || take_file(&loader, before);
    }
    if (ok && loader.dumps.count) {
        qsort(loader.dumps.items, loader.dumps.count, sizeof(struct dump), compare_dumps);
        let_whole_dumps_stand_in(&loader);
        if (request.wants_end && !request.keeps_series)
            drop_superseded_processes(&loader);
        size_t length = request.keeps_series ? series_length(&loader) : 0;
        ok = length ? load_series(&loader, length) : sum_dumps(&loader);
    }
    ARRAY_EACH (source, &input->sources)
        source_finish(source);
    ARRAY_EACH (dump, &loader.dumps)
        profile_free(dump->profile);
    free(loader.dumps.items);
    free(loader.processes.items);
    key_table_free(&loader.process_names);
    return ok;
}

void input_free(struct input *input)
{
    ARRAY_EACH (source, &input->sources)
        source_free(source);
    free(input->sources.items);
    key_table_free(&input->found_paths);
}
