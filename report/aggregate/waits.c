#include "report/aggregate/waits.h"

#include "report/aggregate/call_frames.h"
#include "report/model/merge.h"
#include "report/util/text.h"

#include <stdlib.h>
#include <string.h>

bool sample_is_waiting(const struct sample *sample)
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
        total = value_add(total, sample_is_waiting(sample) ? sample->values[type] : 0);
    return total;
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
    /* glibc's sem_wait jumps to an inner function, and so is not on the stack. */
    called = text_starts_with(called, "__new_sem_wait") ? "sem_wait" : called;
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
                      const struct sample *sample, const call_frames *frames)
{
    size_t place = call_frames_find_caller(frames);
    const struct call_frame *caller = &frames->items[place];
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
    call_frames frames = {0};
    location_list stack = {0};
    *profile = profile_new();
    struct profile_copier copier = profile_copier_start(*profile, from);
    ARRAY_EACH (sample, &from->samples) {
        call_frames_expand(&frames, from, sample);
        if (sample_is_waiting(sample) && call_frames_find_caller(&frames) < frames.count)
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
