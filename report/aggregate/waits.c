#include "report/aggregate/waits.h"

#include "base/compiler.h"
#include "report/aggregate/wrappers.h"
#include "report/model/merge.h"

#include <stdlib.h>
#include <string.h>

/* Threads of one name and start routine are idle if they wait for work this much at one place. */
#define IDLE_SHARE 0.9

/* Parts of the names of calls by which a thread waits for work. Locks, reads and sleeps are not
 * among them: those are the waits that a reader looks for. */
static const char *const idle_calls[] = {
    "pthread_cond_", "Condvar", "sem_wait", "sem_timedwait", "sem_clockwait", "poll", "select",
    "accept",        "pause",   "sigwait",  "sigtimedwait",  "sigsuspend",    "join",
};

struct frame {
    uint32_t depth, line; /* Its location's place in the stack, and its own among the lines. */
    const char *name;     /* "" without one. */
    bool is_runtime;
};

typedef ARRAY(struct frame) frame_list;

static bool is_waiting(const struct sample *sample)
{
    const struct label *state = sample_find_label(sample, "state");
    return state && strcmp(state->text, "waiting") == 0;
}

bool waits_are_recorded(const struct profile *profile)
{
    if (profile_find_type(profile, "wall") == NO_INDEX)
        return false;
    ARRAY_EACH (sample, &profile->samples)
        if (sample_find_label(sample, "state"))
            return true;
    return false;
}

int64_t waits_total(const struct profile *profile, uint32_t type)
{
    int64_t total = 0;
    ARRAY_EACH (sample, &profile->samples)
        total = value_add(total, is_waiting(sample) ? sample->values[type] : 0);
    return total;
}

static bool is_runtime_module(const struct profile *profile, uint32_t mapping)
{
    const char *path = mapping == NO_INDEX ? "" : profile->mappings.items[mapping].path;
    return module_is_wrapper(path) || text_starts_with(path_base_name(path), "libc.so.");
}

/* Headers put the libraries' code into the program: templates, and the checked forms of calls. */
static bool is_runtime_function(const struct function *function)
{
    return text_starts_with(function->name, "std::") ||
           text_starts_with(function->name, "__gthread_") ||
           (text_starts_with(function->file, "/usr/include/") && strstr(function->file, "/bits/"));
}

/* Leaf first. */
static void expand_frames(frame_list *frames, const struct profile *profile,
                          const struct sample *sample)
{
    frames->count = 0;
    for (uint32_t depth = 0; depth < sample->depth; depth++) {
        const struct location *location = &profile->locations.items[sample->locations[depth]];
        bool is_runtime = is_runtime_module(profile, location->mapping);
        if (!location->line_count)
            ARRAY_PUSH(frames, (struct frame){depth, 0, "", is_runtime});
        for (uint32_t line = 0; line < location->line_count; line++) {
            const struct function *function =
                &profile->functions.items[location->lines[line].function];
            ARRAY_PUSH(frames, (struct frame){depth, line, function->name,
                                              is_runtime || is_runtime_function(function)});
        }
    }
}

/* The place of the frame that called the runtime, or the number of frames if none did. */
static size_t find_caller(const frame_list *frames)
{
    size_t caller = 0;
    while (caller < frames->count && frames->items[caller].is_runtime)
        caller++;
    return caller;
}

/* Idle threads */

static bool calls(const frame_list *frames, const char *part_of_name)
{
    for (size_t i = 0; i < frames->count && frames->items[i].is_runtime; i++)
        if (strstr(frames->items[i].name, part_of_name))
            return true;
    return false;
}

/* What the main thread waits for is what the program waits for, unless that is its own threads. */
static bool waits_for_work(const frame_list *frames)
{
    bool is_main_thread = !frames->count || !frames->items[frames->count - 1].is_runtime;
    if (is_main_thread)
        return calls(frames, "join");
    for (size_t i = 0; i < COUNT_OF(idle_calls); i++)
        if (calls(frames, idle_calls[i]))
            return true;
    return false;
}

static const char *thread_name(const struct sample *sample)
{
    const struct label *thread = sample_find_label(sample, "thread");
    return thread ? thread->text : "";
}

/* Times by a key, which is compared as bytes. */
struct sums {
    struct key_table keys;
    ARRAY(int64_t) values;
};

static uint32_t add_to_sum(struct sums *sums, const uint64_t key[2], int64_t value)
{
    uint32_t number = key_table_add(&sums->keys, key, 2 * sizeof(*key));
    if (number == sums->values.count)
        ARRAY_PUSH(&sums->values, 0);
    sums->values.items[number] = value_add(sums->values.items[number], value);
    return number;
}

static void free_sums(struct sums *sums)
{
    key_table_free(&sums->keys);
    free(sums->values.items);
}

/* Names are interned, so their addresses serve as keys. */
static uint64_t start_routine_key(const frame_list *frames)
{
    for (size_t i = frames->count; i-- > 0;) {
        if (!frames->items[i].is_runtime)
            return (uintptr_t)frames->items[i].name;
    }
    return 0;
}

/* Returns a flag for each sample. */
static bool *find_idle_samples(const struct profile *profile)
{
    struct sums groups = {0}, places = {0};
    struct member {
        uint32_t group, place;
    } *members = checked_calloc(profile->samples.count, sizeof(*members));
    uint32_t type = profile_find_type(profile, "wall");
    frame_list frames = {0};
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct sample *sample = &profile->samples.items[i];
        expand_frames(&frames, profile, sample);
        uint64_t key[] = {(uintptr_t)thread_name(sample), start_routine_key(&frames)};
        members[i] = (struct member){add_to_sum(&groups, key, sample->values[type]), NO_INDEX};
        size_t caller = find_caller(&frames);
        if (!is_waiting(sample) || caller == frames.count || !waits_for_work(&frames))
            continue;
        uint64_t place[] = {members[i].group, sample->locations[frames.items[caller].depth]};
        members[i].place = add_to_sum(&places, place, sample->values[type]);
    }
    bool *is_idle = checked_calloc(profile->samples.count, sizeof(bool));
    for (size_t i = 0; i < profile->samples.count; i++)
        is_idle[i] = members[i].place != NO_INDEX &&
                     places.values.items[members[i].place] >=
                         value_scale(groups.values.items[members[i].group], IDLE_SHARE);
    free_sums(&groups);
    free_sums(&places);
    free(members);
    free(frames.items);
    return is_idle;
}

typedef ARRAY(uint32_t) location_list;

static void copy_locations(location_list *stack, struct profile_copier *copier,
                           const struct sample *sample, uint32_t first_depth)
{
    for (uint32_t depth = first_depth; depth < sample->depth; depth++)
        ARRAY_PUSH(stack, profile_copier_add_location(
                              copier, copier->from->locations.items[sample->locations[depth]]));
}

static void add_with_stack(struct profile *profile, struct sample sample, location_list *stack)
{
    sample.locations = stack->items;
    sample.depth = stack->count;
    profile_add_sample(profile, sample);
    stack->count = 0;
}

void waits_drop_idle(struct profile **profile, struct short_list *threads)
{
    struct profile *from = *profile;
    bool *is_idle = find_idle_samples(from);
    struct key_table listed = {0};
    location_list stack = {0};
    *profile = profile_new();
    struct profile_copier copier = profile_copier_start(*profile, from);
    for (size_t i = 0; i < from->samples.count; i++) {
        const struct sample *sample = &from->samples.items[i];
        const char *name = profile_intern(*profile, thread_name(sample));
        size_t listed_count = listed.keys.count;
        if (!is_idle[i]) {
            copy_locations(&stack, &copier, sample, 0);
            add_with_stack(*profile, *sample, &stack);
        } else if (key_table_add(&listed, name, strlen(name)) == listed_count) {
            short_list_add(threads, name);
        }
    }
    profile_copier_finish(&copier);
    key_table_free(&listed);
    free(stack.items);
    free(is_idle);
    profile_free(from);
}

/* Charging callers */

/* At the place of the call, so that a view by lines shows the caller's. */
static uint32_t add_wait_location(struct profile_copier *copier, struct location call,
                                  const char *called)
{
    const struct profile *from = copier->from;
    struct function function = {0};
    struct line line = {0};
    if (call.line_count) {
        line = call.lines[0];
        function = from->functions.items[line.function];
    }
    const char *module = call.mapping == NO_INDEX ? "" : from->mappings.items[call.mapping].path;
    char *caller = call.line_count ? checked_format("%s", function.name)
                                   : checked_format("[%s]", path_base_name(module));
    char *name = checked_format("%s [waits%s%s]", caller, *called ? " in " : "", called);
    function.name = function.system_name = name;
    line.function = profile_add_function(copier->into, function);
    uint32_t copied = profile_copier_add_location(copier, call);
    call = copier->into->locations.items[copied];
    call.lines = &line;
    call.line_count = 1;
    free(caller);
    free(name);
    return profile_add_location(copier->into, call);
}

static void copy_wait(location_list *stack, struct profile_copier *copier,
                      const struct sample *sample, const frame_list *frames)
{
    size_t place = find_caller(frames);
    const struct frame *caller = &frames->items[place];
    struct location call = copier->from->locations.items[sample->locations[caller->depth]];
    if (call.line_count) {
        call.lines += caller->line;
        call.line_count -= caller->line;
    }
    ARRAY_PUSH(stack, add_wait_location(copier, call, place ? caller[-1].name : ""));
    ARRAY_PUSH(stack, profile_copier_add_location(copier, call));
    copy_locations(stack, copier, sample, caller->depth + 1);
}

void waits_charge_callers(struct profile **profile)
{
    struct profile *from = *profile;
    frame_list frames = {0};
    location_list stack = {0};
    *profile = profile_new();
    struct profile_copier copier = profile_copier_start(*profile, from);
    ARRAY_EACH (sample, &from->samples) {
        expand_frames(&frames, from, sample);
        if (is_waiting(sample) && find_caller(&frames) < frames.count)
            copy_wait(&stack, &copier, sample, &frames);
        else
            copy_locations(&stack, &copier, sample, 0);
        add_with_stack(*profile, *sample, &stack);
    }
    profile_copier_finish(&copier);
    free(frames.items);
    free(stack.items);
    profile_free(from);
}
