/* Profiles of every format. What was read must survive being written, merged and subtracted. */
#include "fuzz.h"

#include "report/model/encode.h"
#include "report/model/merge.h"
#include "report/read/read.h"

/* Sums saturate, so they are exact only for values that stay far from the limit. */
static bool has_modest_values(const struct profile *profile)
{
    ARRAY_EACH (sample, &profile->samples)
        for (size_t type = 0; type < profile->types.count; type++)
            if (sample->values[type] > INT32_MAX || sample->values[type] < -INT32_MAX)
                return false;
    return true;
}

static void check_round_trip(const struct profile *profile)
{
    struct error error;
    size_t size = 0;
    void *bytes = profile_encode(profile, &size, &error);
    REQUIRE(bytes);
    struct profile *copy = profile_read_bytes(bytes, size, &error);
    REQUIRE(copy && copy->types.count == profile->types.count);
    if (has_modest_values(profile))
        for (uint32_t type = 0; type < profile->types.count; type++)
            REQUIRE(profile_total(copy, type) == profile_total(profile, type));
    profile_free(copy);
    free(bytes);
}

static void check_minus_itself(const struct profile *profile)
{
    struct profile *net = profile_new();
    profile_merge(net, profile, 1);
    profile_merge(net, profile, -1);
    if (has_modest_values(profile))
        ARRAY_EACH (sample, &net->samples)
            for (size_t type = 0; type < net->types.count; type++)
                REQUIRE(sample->values[type] == 0);
    profile_free(net);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error error;
    error.message[0] = '\0';
    struct profile *profile = profile_read_bytes(data, size, &error);
    REQUIRE(profile || error.message[0]);
    if (profile) {
        check_round_trip(profile);
        check_minus_itself(profile);
        profile_free(profile);
    }
    return 0;
}
