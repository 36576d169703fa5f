#include "sampler/stack/stack_names.h"

#include "base/numbers.h"
#include "base/own_memory.h"
#include "profile/perf_map.h"
#include "profile/symbols.h"
#include "sampler/python/functions.h"
#include "sampler/stack/loss.h"
#include "sampler/stack/tree.h"

struct stack_names {
    struct locations locations;
    struct own_array location_of_frame; /* location_id by frame_id; 0 until the frame is added */
    const char *jit_advice;
};

struct stack_names *stack_names_create(void)
{
    return own_memory_map(sizeof(struct stack_names));
}

static location_id add_location(struct locations *locations, frame_id frame)
{
    static const char *const markers[FRAME_FIRST_ENTRY] = {
        [FRAME_UNSAMPLED] = "[unsampled]",
        [FRAME_OVERFLOW] = "[overflow]",
        [FRAME_TRUNCATED] = "[truncated]",
        [FRAME_INHERITED] = "[inherited]",
        [FRAME_MALLOC] = "malloc",
        [FRAME_REALLOC] = "realloc",
        [FRAME_FREE] = "free",
        [FRAME_NEW] = "operator new",
        [FRAME_DELETE] = "operator delete",
    };
    if (frame < FRAME_FIRST_ENTRY)
        return locations_add_marker(locations, markers[frame]);
    if (frames_get(frame)->is_python)
        return locations_add_python(locations, python_source_of(frames_get(frame)),
                                    frames_get(frame)->python.line);
    location_id id =
        locations_add(locations, frames_get(frame)->module, frames_get(frame)->address);
    if (id && frames_get(frame)->is_generated)
        locations_get(locations, id)->jit = frames_get(frame)->jit;
    return id;
}

static location_id find_location(const struct stack_names *names, frame_id frame)
{
    const struct own_array *known = &names->location_of_frame;
    return frame < known->bytes / sizeof(location_id) ? ((location_id *)known->data)[frame] : 0;
}

static location_id locate(struct stack_names *names, frame_id frame)
{
    location_id found = find_location(names, frame);
    if (found)
        return found;
    struct own_array *known = &names->location_of_frame;
    size_t needed = (frame + 1) * sizeof(location_id);
    if (needed > known->bytes && !own_array_extend(known, needed - known->bytes)) {
        names->locations.out_of_memory = true;
        return 0;
    }
    return ((location_id *)known->data)[frame] = add_location(&names->locations, frame);
}

size_t stack_names_locate(struct stack_names *names, stack_id stack,
                          location_id locations[STACK_MAX_FRAMES])
{
    frame_id frames[STACK_MAX_FRAMES];
    size_t depth = tree_frames(stack, frames);
    for (size_t i = 0; i < depth; i++)
        locations[i] = locate(names, frames[i]);
    return depth;
}

void stack_names_add(struct stack_names *names, stack_id stack)
{
    location_id locations[STACK_MAX_FRAMES];
    if (names)
        stack_names_locate(names, stack, locations);
}

void stack_names_resolve(struct stack_names *names)
{
    if (names)
        names->jit_advice = perf_map_name_locations(&names->locations);
    if (!names || !symbols_name_locations(&names->locations))
        stack_loss_report_no_memory();
}

const char *stack_names_jit_advice(const struct stack_names *names)
{
    return names->jit_advice;
}

const struct locations *stack_names_locations(const struct stack_names *names)
{
    return &names->locations;
}

static struct named_frame describe(const struct locations *locations, location_id id)
{
    const struct location *location = locations_get(locations, id);
    const struct module *module = module_get(location->module);
    struct named_frame frame = {.address = location->address};
    if (location->function)
        frame.function = locations_function_name(locations, location->function);
    if (location->python) {
        frame.function = location->python->name;
        frame.file = location->python->file;
        frame.line = location->line;
    }
    if (module) {
        frame.module = module->path;
        frame.offset = location->address - module->bias;
        frame.file_offset = module_file_offset(module, location->address);
        frame.build_id = module->build_id_text;
        frame.version = module->build_id_bytes ? NULL : &module->version;
    }
    return frame;
}

size_t stack_names_frames(const struct stack_names *names, stack_id stack,
                          struct named_frame *frames, size_t capacity)
{
    frame_id ids[STACK_MAX_FRAMES];
    size_t depth = names ? size_min(tree_frames(stack, ids), capacity) : 0;
    for (size_t i = 0; i < depth; i++) {
        location_id location = find_location(names, ids[i]);
        if (!location)
            return i;
        frames[i] = describe(&names->locations, location);
    }
    return depth;
}

void stack_names_destroy(struct stack_names *names)
{
    if (!names)
        return;
    locations_free(&names->locations);
    own_array_free(&names->location_of_frame);
    own_memory_unmap(names);
}
