#include "report/aggregate/holder_paths.h"

#include "report/model/merge.h"

#include <stdlib.h>

/* More than hprof writes. The names of a foreign file's long stack would grow with its square. */
enum { MAX_STEPS = 64 };

static const char *step_name(const struct profile *profile, uint32_t index)
{
    const struct location *location = &profile->locations.items[index];
    return location->line_count ? profile->functions.items[location->lines->function].name : "?";
}

static void add_sample(struct profile *into, const struct profile *from, struct sample sample)
{
    uint32_t stack[MAX_STEPS], depth = sample.depth < MAX_STEPS ? sample.depth : MAX_STEPS;
    const char *path = NULL;
    for (uint32_t i = 1; i <= depth; i++) {
        const char *step = step_name(from, sample.locations[sample.depth - i]);
        char *name = path ? checked_format("%s > %s", path, step) : checked_strdup(step);
        struct line line = {.function =
                                profile_add_function(into, (struct function){.name = name})};
        stack[depth - i] = profile_add_location(
            into, (struct location){.mapping = NO_INDEX, .line_count = 1, .lines = &line});
        path = into->functions.items[line.function].name;
        free(name);
    }
    sample.locations = stack;
    sample.depth = depth;
    profile_add_sample(into, sample);
}

void holder_paths_spell_out(struct profile **profile)
{
    if (!profile_is_holders(*profile))
        return;
    struct profile_copier copier = profile_copier_start(profile_new(), *profile);
    ARRAY_EACH (sample, &(*profile)->samples)
        add_sample(copier.into, *profile, *sample);
    struct profile *renamed = copier.into;
    profile_copier_finish(&copier);
    profile_free(*profile);
    *profile = renamed;
}
