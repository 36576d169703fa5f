#include "report/aggregate/ages.h"

#include "base/age_steps.h"
#include "base/compiler.h"

static const struct {
    const char *shown, *aged;
} pairs[] = {{"inuse_objects", "aged_objects"}, {"inuse_space", "aged_space"}};

int64_t ages_step_ns(int64_t age_ns)
{
    size_t step = 0;
    while (step + 1 < COUNT_OF(age_steps_ns) && age_steps_ns[step + 1] <= age_ns)
        step++;
    return age_steps_ns[step];
}

static bool hide_young(struct profile *profile, int64_t step_ns)
{
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        uint32_t shown = profile_find_type(profile, pairs[i].shown);
        uint32_t aged = profile_find_type(profile, pairs[i].aged);
        if (shown == NO_INDEX || aged == NO_INDEX || !profile_fact(profile, "ages"))
            return false;
        ARRAY_EACH (sample, &profile->samples) {
            const struct label *age = sample_find_label(sample, "age");
            sample->values[shown] = age && age->number >= step_ns ? sample->values[aged] : 0;
        }
    }
    profile->default_type = profile_intern(profile, "inuse_space");
    profile_add_numbers_fact(profile, "older_than", &step_ns, 1);
    return true;
}

bool ages_hide_young(struct input *input, int64_t age_ns, struct error *error)
{
    ARRAY_EACH (source, &input->sources)
        if (!hide_young(source->profile, ages_step_ns(age_ns)))
            return FAIL(error,
                        "%s: does not know the ages of its blocks; --older_than needs heap dumps "
                        "of this version of hprof, written at exit or on request",
                        source->path);
    return true;
}
