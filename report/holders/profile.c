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

static path_id path_of_sample(struct paths *paths, const struct profile *profile,
                              const struct sample *sample)
{
    path_id path = PATH_TOP;
    for (size_t i = sample->depth; i-- > 0;) {
        const struct location *location = &profile->locations.items[sample->locations[i]];
        if (location->line_count)
            path =
                paths_child(paths, path, profile->functions.items[location->lines->function].name);
    }
    return path;
}

/* The file does not say where a sharing starts: at the highest path that has the same other holder.
 */
static void find_starts_of_shares(struct paths *paths)
{
    ARRAY_EACH (share, &paths->shares) {
        for (path_id at = share->key.path; at != PATH_TOP; at = paths->all.items[at].parent) {
            const struct share_key above = {at, at, share->key.other};
            if (key_table_find(&paths->share_keys, &above, sizeof above) != NO_INDEX)
                share->key.start = at;
        }
    }
}

void holders_from_profile(struct holders *holders, const struct profile *profile)
{
    *holders = (struct holders){
        .command = checked_strdup(profile_fact(profile, "command") ?: "?"),
        .reason = checked_strdup(profile_fact(profile, "reason") ?: ""),
        .time_ns = profile->time_ns,
    };
    profile_number_fact(profile, "pid", &holders->process_id, 1);
    struct paths *paths = &holders->paths;
    paths_init(paths);
    paths->is_unlimited = true;
    uint32_t bytes = profile_find_type(profile, "retained_space");
    uint32_t blocks = profile_find_type(profile, "retained_objects");
    ARRAY_EACH (sample, &profile->samples) {
        const struct amount amount = {bytes == NO_INDEX ? 0 : sample->values[bytes],
                                      blocks == NO_INDEX ? 0 : sample->values[blocks]};
        path_id path = path_of_sample(paths, profile, sample);
        amount_add(&paths->all.items[path].own, amount);
        const struct label *label = sample_find_label(sample, "also_held_by");
        if (label && *label->text) {
            /* A root of that name will do, since it holds nothing. */
            path_id other = paths_child(paths, PATH_TOP, label->text);
            amount_add(paths_share(paths, (struct share_key){path, path, other}), amount);
        }
    }
    find_starts_of_shares(paths);
}
