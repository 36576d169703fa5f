#include "profile/locations.h"

#include <string.h>

location_id locations_count(const struct locations *locations)
{
    return (location_id)(locations->entries.bytes / sizeof(struct location));
}

function_id locations_function_count(const struct locations *locations)
{
    return (function_id)(locations->functions.bytes / sizeof(size_t));
}

static location_id add(struct locations *locations, struct location location)
{
    if (own_array_append(&locations->entries, &location, sizeof location))
        return locations_count(locations);
    locations->out_of_memory = true;
    return 0;
}

location_id locations_add(struct locations *locations, module_id module, uintptr_t address)
{
    return add(locations, (struct location){.address = address, .module = module});
}

location_id locations_add_marker(struct locations *locations, const char *name)
{
    function_id function = locations_add_function(locations, name, strlen(name));
    return add(locations, (struct location){.function = function});
}

location_id locations_add_python(struct locations *locations, const struct python_source *source,
                                 int32_t line)
{
    return add(locations, (struct location){.python = source, .line = line});
}

function_id locations_add_function(struct locations *locations, const char *name, size_t length)
{
    size_t offset = locations->names.bytes;
    if (own_array_append(&locations->names, name, length) &&
        own_array_append(&locations->names, "", 1) &&
        own_array_append(&locations->functions, &offset, sizeof offset))
        return locations_function_count(locations);
    locations->out_of_memory = true;
    return 0;
}

struct location *locations_get(const struct locations *locations, location_id id)
{
    return (struct location *)locations->entries.data + id - 1;
}

const char *locations_function_name(const struct locations *locations, function_id id)
{
    return locations->names.data + ((const size_t *)locations->functions.data)[id - 1];
}

void locations_free(struct locations *locations)
{
    own_array_free(&locations->entries);
    own_array_free(&locations->functions);
    own_array_free(&locations->names);
}
