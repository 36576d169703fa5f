#include "report/holders/output.h"

#include <inttypes.h>
#include <stdlib.h>

struct conversion {
    struct profile *profile;
    const struct paths *paths;
    ARRAY(uint32_t) stack;
};

static void add_sample(struct conversion *conversion, path_id path, struct amount amount,
                       const struct label *label)
{
    if (!amount.blocks)
        return;
    struct profile *profile = conversion->profile;
    conversion->stack.count = 0;
    for (; path != PATH_TOP; path = conversion->paths->all.items[path].parent) {
        struct function function = {.name = conversion->paths->all.items[path].name};
        struct line line = {.function = profile_add_function(profile, function)};
        uint32_t location = profile_add_location(
            profile, (struct location){.mapping = NO_INDEX, .line_count = 1, .lines = &line});
        ARRAY_PUSH(&conversion->stack, location);
    }
    profile_add_sample(profile,
                       (struct sample){.locations = conversion->stack.items,
                                       .depth = conversion->stack.count,
                                       .labels = label,
                                       .label_count = label != NULL,
                                       .values = (int64_t[]){amount.blocks, amount.bytes}});
}

static struct profile *empty_profile(const struct holders *holders)
{
    struct profile *profile = profile_new();
    profile_add_type(profile, "retained_objects", "count");
    profile_add_type(profile, "retained_space", "bytes");
    profile->default_type = profile_intern(profile, "retained_space");
    profile->period_type =
        (struct value_type){profile_intern(profile, "space"), profile_intern(profile, "bytes")};
    profile->period = 1;
    profile->time_ns = holders->time_ns;
    profile_add_fact(profile, "format", "1");
    profile_add_fact(profile, "command", holders->command);
    profile_add_numbers_fact(profile, "pid", &holders->process_id, 1);
    char *process = checked_format("%" PRId64 "-holders", holders->process_id);
    profile_add_fact(profile, "process", process);
    free(process);
    profile_add_fact(profile, "reason", holders->reason);
    return profile;
}

struct profile *holders_profile(const struct holders *holders)
{
    const struct paths *paths = &holders->paths;
    struct conversion conversion = {.profile = empty_profile(holders), .paths = paths};
    struct amount *shared = checked_calloc(paths->all.count, sizeof *shared);
    ARRAY_EACH (share, &paths->shares) {
        char *other = paths_text(paths, share->key.other);
        add_sample(&conversion, share->key.path, share->amount,
                   &(struct label){.key = "also_held_by", .text = other});
        shared[share->key.path].bytes += share->amount.bytes;
        shared[share->key.path].blocks += share->amount.blocks;
        free(other);
    }
    for (path_id path = 0; path < paths->all.count; path++) {
        struct amount own = paths->all.items[path].own;
        add_sample(
            &conversion, path,
            (struct amount){own.bytes - shared[path].bytes, own.blocks - shared[path].blocks},
            NULL);
    }
    free(shared);
    free(conversion.stack.items);
    return conversion.profile;
}
