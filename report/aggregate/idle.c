#include "report/aggregate/idle.h"

#include "base/compiler.h"
#include "report/aggregate/call_frames.h"
#include "report/aggregate/waits.h"
#include "report/model/merge.h"

#include <stdlib.h>
#include <string.h>

/* Threads of one name and start routine are idle if they wait this much at one place. */
#define IDLE_SHARE 0.9
/* Sleeps must also last this much of the profile: a shorter one is a step of some task. */
#define SLEEP_SHARE 0.5

enum wait { WAIT_NOT_IDLE, WAIT_FOR_WORK, WAIT_FOR_THREAD, WAIT_SLEEP };

/* Parts of the names of the runtime's calls. Locks and reads are not among them: those are the
 * waits that a reader looks for. The first match counts. */
static const struct {
    const char *part;
    enum wait wait;
    bool is_native_only; /* Python builds its locks, and reads with a timeout, from this call. */
} idle_calls[] = {
    {"subprocess.", WAIT_NOT_IDLE, false},
    {"join", WAIT_FOR_THREAD, false},
    {"threading._shutdown", WAIT_FOR_THREAD, false},
    {"pthread_cond_", WAIT_FOR_WORK, true},
    {"sem_wait", WAIT_FOR_WORK, true},
    {"sem_timedwait", WAIT_FOR_WORK, true},
    {"sem_clockwait", WAIT_FOR_WORK, true},
    {"Condvar", WAIT_FOR_WORK, false},
    {"thread_parking", WAIT_FOR_WORK, false}, /* Rust's channels */
    {"threading.Condition.wait", WAIT_FOR_WORK, false},
    {"threading.wait", WAIT_FOR_WORK, false}, /* Python 3.10 does not record the class. */
    {"concurrent.futures.thread._worker", WAIT_FOR_WORK, false},
    {"poll", WAIT_FOR_WORK, true},
    {"epoll", WAIT_FOR_WORK, false},
    {"selectors.", WAIT_FOR_WORK, false},
    {"select", WAIT_FOR_WORK, true},
    {"accept", WAIT_FOR_WORK, false},
    {"pause", WAIT_FOR_WORK, false},
    {"sigwait", WAIT_FOR_WORK, false},
    {"sigtimedwait", WAIT_FOR_WORK, false},
    {"sigsuspend", WAIT_FOR_WORK, false},
    {"poll", WAIT_NOT_IDLE, false}, /* A read in Python, whatever its helpers are called */
    {"sleep", WAIT_SLEEP, false},
    {"select", WAIT_SLEEP, false}, /* Python 3.10's time.sleep */
};

static enum wait wait_of(const call_frames *frames, size_t caller)
{
    bool is_python = frames->items[caller].is_python;
    size_t end = caller + frames->items[caller].is_runtime;
    for (size_t i = 0; i < COUNT_OF(idle_calls); i++) {
        if (is_python && idle_calls[i].is_native_only)
            continue;
        for (size_t at = 0; at < end; at++)
            if (strstr(frames->items[at].name, idle_calls[i].part))
                return idle_calls[i].wait;
    }
    return WAIT_NOT_IDLE;
}

/* Other threads start in the C library. So does Python's main thread, without the interpreter. */
static bool is_main_thread(const call_frames *frames)
{
    if (!frames->count)
        return true;
    const struct call_frame *root = &frames->items[frames->count - 1];
    return !root->is_runtime || text_starts_with(root->name, "__libc_start_main");
}

static struct call_frame start_routine(const call_frames *frames, size_t caller)
{
    for (size_t i = frames->count; i-- > 0;)
        if (!frames->items[i].is_runtime)
            return frames->items[i];
    return caller < frames->count ? frames->items[caller]
                                  : (struct call_frame){.name = "", .symbol = ""};
}

/* Times by a key, which is compared as bytes. */
struct sums {
    struct key_table keys;
    ARRAY(int64_t) values;
};

static uint32_t add_to_sum(struct sums *sums, uint64_t first, uint64_t second, int64_t value)
{
    uint64_t key[] = {first, second};
    uint32_t number = key_table_add(&sums->keys, key, sizeof(key));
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

/* What is known of one sample. */
struct member {
    const char *thread, *routine;
    uint32_t group, place; /* In the survey's sums. Only a wait that may be idle has a place. */
    enum wait wait;
    bool is_main;
};

struct survey {
    struct member *members;
    struct sums groups, places;
    const char *main_name;
    int64_t duration_ns;
    bool main_only_joins;
};

static struct member survey_sample(struct survey *survey, const struct sample *sample,
                                   const call_frames *frames, int64_t time)
{
    const struct label *thread = sample_find_label(sample, "thread");
    size_t caller = call_frames_find_caller(frames);
    struct call_frame routine = start_routine(frames, caller);
    struct member member = {.thread = thread ? thread->text : "",
                            .routine = routine.name,
                            .is_main = is_main_thread(frames)};
    /* Names are interned, so their addresses serve as keys. */
    member.group = add_to_sum(
        &survey->groups, (uintptr_t)member.thread,
        member.is_main ? 0 : (uintptr_t)(*routine.symbol ? routine.symbol : routine.name), time);
    if (sample_is_waiting(sample) && caller < frames->count)
        member.wait = wait_of(frames, caller);
    /* What the main thread waits for is what the program waits for, but for its own threads. */
    if (member.is_main && member.wait != WAIT_FOR_THREAD)
        member.wait = WAIT_NOT_IDLE;
    if (member.wait != WAIT_NOT_IDLE)
        member.place = add_to_sum(&survey->places, member.group,
                                  sample->locations[frames->items[caller].depth], time);
    return member;
}

/* If the main thread only joins others, their sleeps may be just what the program waits for. */
static bool is_idle(const struct survey *survey, const struct member *member)
{
    if (member->wait == WAIT_NOT_IDLE)
        return false;
    int64_t time = survey->places.values.items[member->place];
    if (member->wait == WAIT_SLEEP &&
        (survey->main_only_joins || time < value_scale(survey->duration_ns, SLEEP_SHARE)))
        return false;
    return time >= value_scale(survey->groups.values.items[member->group], IDLE_SHARE);
}

static struct survey survey_threads(const struct profile *profile)
{
    struct survey survey = {
        .members = checked_calloc(profile->samples.count, sizeof(struct member)),
        .duration_ns = profile->duration_ns,
    };
    uint32_t type = profile_find_type(profile, "wall");
    call_frames frames = {0};
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct sample *sample = &profile->samples.items[i];
        call_frames_expand(&frames, profile, sample);
        survey.members[i] = survey_sample(&survey, sample, &frames, sample->values[type]);
    }
    free(frames.items);
    for (size_t i = 0; i < profile->samples.count; i++) {
        if (!survey.members[i].is_main)
            continue;
        survey.main_name = survey.members[i].thread;
        survey.main_only_joins |= is_idle(&survey, &survey.members[i]);
    }
    return survey;
}

/* A thread that was given no name has the main thread's, or from Python 3.14 on a numbered one. */
static const char *title_of(const struct survey *survey, const struct member *member)
{
    bool is_unnamed = !member->is_main && (member->thread == survey->main_name ||
                                           text_starts_with(member->thread, "Thread-"));
    return is_unnamed && *member->routine ? member->routine : member->thread;
}

void idle_drop_threads(struct profile **profile, struct short_list *threads)
{
    struct profile *from = *profile;
    struct survey survey = survey_threads(from);
    struct key_table listed = {0};
    ARRAY(uint32_t) stack = {0};
    *profile = profile_new();
    struct profile_copier copier = profile_copier_start(*profile, from);
    for (size_t i = 0; i < from->samples.count; i++) {
        struct sample sample = from->samples.items[i];
        if (is_idle(&survey, &survey.members[i])) {
            const char *title = profile_intern(*profile, title_of(&survey, &survey.members[i]));
            size_t listed_count = listed.keys.count;
            if (key_table_add(&listed, title, strlen(title)) == listed_count)
                short_list_add(threads, title);
            continue;
        }
        stack.count = 0;
        for (uint32_t depth = 0; depth < sample.depth; depth++)
            ARRAY_PUSH(&stack, profile_copier_add_location(
                                   &copier, from->locations.items[sample.locations[depth]]));
        sample.locations = stack.items;
        profile_add_sample(*profile, sample);
    }
    profile_copier_finish(&copier);
    key_table_free(&listed);
    free(stack.items);
    free_sums(&survey.groups);
    free_sums(&survey.places);
    free(survey.members);
    profile_free(from);
}
