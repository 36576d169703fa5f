/* The code addresses of one profile or report, and the functions that cover them.
 * No malloc and no lock, so safe in signal handlers; naming needs a side stack's room. */
#pragma once

#include "base/own_array.h"
#include "profile/jit_code.h"
#include "profile/module.h"

/* Both count from 1; 0 is none. */
typedef uint32_t location_id;
typedef uint32_t function_id;

struct python_source {
    const char *name; /* with its module, as in json.decoder.JSONDecoder.decode */
    const char *file;
    int32_t first_line;
    uint32_t number; /* small, and different for each function */
};

struct location {
    uintptr_t address;
    module_id module;
    function_id function;
    const struct python_source *python; /* for a line of Python, which has none of the above */
    int32_t line;
    struct jit_code jit; /* for generated code */
};

static inline bool location_is_generated(const struct location *location)
{
    return location->address && location->module == MODULE_NONE;
}

/* Starts as all zero. */
struct locations {
    struct own_array entries;   /* of struct location */
    struct own_array functions; /* of offsets into `names` */
    struct own_array names;
    bool out_of_memory;
};

location_id locations_add(struct locations *locations, module_id module, uintptr_t address);
location_id locations_add_marker(struct locations *locations, const char *name);
/* The source is not copied. */
location_id locations_add_python(struct locations *locations, const struct python_source *source,
                                 int32_t line);
function_id locations_add_function(struct locations *locations, const char *name, size_t length);

/* Pointers last until the next addition. */
struct location *locations_get(const struct locations *locations, location_id id);
const char *locations_function_name(const struct locations *locations, function_id id);

location_id locations_count(const struct locations *locations);
function_id locations_function_count(const struct locations *locations);

void locations_free(struct locations *locations);
