#include "report/holders/routes.h"

#include "base/hash.h"
#include "base/holders_protocol.h"
#include "report/holders/labels.h"

#include <stdlib.h>
#include <string.h>

/* In a heap that is one web of untyped objects, longer paths would only be more of them. */
enum { MAX_UNTYPED_STEPS = 8 };

static route_id add_route(struct routes *routes, struct route route)
{
    /* Then each path adds one more at most, and paths are far fewer. */
    if (routes->all.count >= 1 << (ROUTE_BITS - 1))
        route.shape = (struct shape){0};
    const uint64_t key[] = {route.path, route.shape.kind, (uintptr_t)route.shape.type.addr,
                            route.shape.start_bytes, route.shape.has_spare};
    route_id id = key_table_add(&routes->route_keys, key, sizeof key);
    if (route.shape.kind == SHAPE_UNKNOWN)
        route.repeat = (struct repeat){0, UINT64_MAX, 1};
    if (id == routes->all.count)
        ARRAY_PUSH(&routes->all, route);
    return id;
}

route_id routes_start(struct routes *routes, path_id path, const Dwarf_Die *type)
{
    struct shape shape =
        type ? shape_of_type(&routes->modules->types, *type, SHAPE_VALUE) : (struct shape){0};
    return add_route(routes, (struct route){.path = path,
                                            .shape = shape,
                                            .parent = NO_INDEX,
                                            .recursion_key = shape_recursion_key(shape),
                                            .recursion_path = path});
}

/* Returns NO_INDEX if the route has not passed such blocks. A guess reaches back past no known
 * type. */
static path_id earlier_path(const struct routes *routes, route_id route, uint64_t recursion_key,
                            bool is_guess)
{
    for (; recursion_key && route != NO_INDEX; route = routes->all.items[route].parent) {
        if (is_guess && !routes->all.items[route].is_guess)
            break;
        if (routes->all.items[route].recursion_key == recursion_key)
            return routes->all.items[route].recursion_path;
    }
    return NO_INDEX;
}

static struct step make_step(struct routes *routes, route_id from, uint64_t offset, bool is_spare)
{
    struct route *route = &routes->all.items[from];
    struct field field = field_at(&routes->modules->types, route->shape, offset);
    if (field.repeat.end - field.repeat.start > route->repeat.end - route->repeat.start)
        route->repeat = field.repeat;
    /* A container's own links stay where they are. */
    bool is_link =
        !field.name[0] && (route->shape.kind > SHAPE_NODE ||
                           (route->shape.kind == SHAPE_NODE && offset < route->shape.start_bytes));
    path_id path = is_link ? route->path
                           : earlier_path(routes, from, shape_recursion_key(field.target), false);
    return (struct step){
        .from = from,
        .path = path == NO_INDEX ? paths_child(routes->paths, route->path, field.name) : path,
        .target = field.target,
        .yields = field.yields || is_spare,
        .target_label = field.target_label,
    };
}

step_id routes_step(struct routes *routes, route_id from, uint64_t offset)
{
    const struct repeat *repeat = &routes->all.items[from].repeat;
    bool is_spare = offset & HOLDERS_OFFSET_IS_SPARE && routes->all.items[from].shape.has_spare;
    offset &= ~(uint64_t)HOLDERS_OFFSET_IS_SPARE;
    if (offset >= repeat->start && offset < repeat->end)
        offset =
            repeat->start + (repeat->stride > 1 ? (offset - repeat->start) % repeat->stride : 0);
    const uint64_t key[] = {from, 2 * offset + is_spare};
    struct recent_step *recent =
        &routes->recent_steps[(from * HASH_GOLDEN_STEP + offset / sizeof offset) % RECENT_STEPS];
    if (recent->from_plus_one == from + 1 && recent->key == key[1])
        return recent->step;
    step_id id = key_table_add(&routes->step_keys, key, sizeof key);
    if (id == routes->steps.count) {
        struct step step = make_step(routes, from, offset, is_spare);
        ARRAY_PUSH(&routes->steps, step);
    }
    *recent = (struct recent_step){key[1], from + 1, id};
    return id;
}

static bool has_room_for_two(struct shape shape, uint64_t bytes)
{
    return bytes / 2 >= shape.size_bytes;
}

static struct shape shape_of_class(struct modules *modules, const struct block_facts *block)
{
    const struct dynamic_class *class = block->class;
    Dwarf_Die type;
    const Dwarf *dwarf = modules_dwarf(modules, modules_find(modules, class->vtable));
    if (!type_index_find_class(&modules->types, class->name, dwarf, &type))
        return (struct shape){0};
    struct shape shape = shape_of_type(&modules->types, type, SHAPE_ARRAY);
    if (shape.kind && (class->header_bytes || !has_room_for_two(shape, block->bytes)))
        shape.kind = SHAPE_VALUE;
    shape.start_bytes = shape.kind ? class->header_bytes : 0;
    return shape;
}

/* A vtable at the start of a larger declared type is that of its first member. */
static void apply_class(struct routes *routes, struct route *route, const struct block_facts *block)
{
    const struct dynamic_class *class = block->class;
    struct shape shape = shape_of_class(routes->modules, block);
    if (shape.kind && shape.size_bytes < route->shape.size_bytes)
        return;
    /* The pointer's own type says as much of a plain object from make_shared. */
    bool says_more =
        !class->header_bytes || (shape.kind && shape_recursion_key(shape) != route->recursion_key);
    shape.has_spare = route->shape.has_spare;
    if (shape.kind)
        route->shape = shape;
    else
        route->shape.kind = SHAPE_PREFIX;
    if (says_more && !label_class_is_internal(class->name)) {
        char *label = label_of_class(class->name);
        route->path = paths_child(routes->paths, route->path, label);
        free(label);
    }
}

static struct route typed_route(struct routes *routes, const struct step *step,
                                const struct block_facts *block)
{
    struct route route = {.path = step->path,
                          .shape = step->target,
                          .parent = step->from,
                          .recursion_key = shape_recursion_key(step->target),
                          .recursion_path = step->path};
    if (route.shape.kind >= SHAPE_NODE)
        return route;
    route.shape.start_bytes = block->pointer_offset;
    if (route.shape.kind == SHAPE_ARRAY && !has_room_for_two(route.shape, block->bytes))
        route.shape.kind = SHAPE_VALUE;
    if (route.shape.kind == SHAPE_ARRAY)
        route.shape.start_bytes %= route.shape.size_bytes;
    if (block->class && route.recursion_key)
        apply_class(routes, &route, block);
    return route;
}

static struct route untyped_route(struct routes *routes, const struct step *step,
                                  const struct block_facts *block)
{
    char *label = block->class         ? label_of_class(block->class->name)
                  : block->site_label  ? checked_strdup(block->site_label)
                  : step->target_label ? checked_strdup(step->target_label)
                                       : label_of_size(label_rounded_size(block->bytes));
    struct route route = {
        .shape = block->class ? shape_of_class(routes->modules, block) : (struct shape){0},
        .parent = step->from,
        .recursion_key = (uintptr_t)key_table_intern(&routes->paths->names, label),
        .is_guess = !block->class,
        .untyped_steps = routes->all.items[step->from].untyped_steps + 1,
    };
    route.path = earlier_path(routes, step->from, route.recursion_key, route.is_guess);
    if (route.path == NO_INDEX)
        route.path = route.untyped_steps > MAX_UNTYPED_STEPS
                         ? step->path
                         : paths_child(routes->paths, step->path, label);
    route.recursion_path = route.path;
    free(label);
    return route;
}

route_id routes_arrive(struct routes *routes, step_id id, const struct block_facts *block)
{
    const struct step *step = &routes->steps.items[id];
    bool is_typed = step->target.kind != SHAPE_UNKNOWN;
    const void *source = block->class ? (const void *)block->class
                         : is_typed   ? NULL
                                      : block->site_label;
    const struct arrival arrival = {
        .step = id,
        .pointer_offset = is_typed ? block->pointer_offset : 0,
        .size_key = block->class ? block->bytes
                    : is_typed   ? has_room_for_two(step->target, block->bytes)
                    : source     ? 0
                                 : label_rounded_size(block->bytes),
        .label_source = source,
    };
    uint64_t hash = hash_mix(id + arrival.size_key * HASH_GOLDEN_STEP + (uintptr_t)source) +
                    arrival.pointer_offset;
    struct recent_arrival *recent = &routes->recent_arrivals[hash % RECENT_STEPS];
    if (recent->route_plus_one && !memcmp(&arrival, &recent->arrival, sizeof arrival))
        return recent->route_plus_one - 1;
    uint32_t number = key_table_add(&routes->arrival_keys, &arrival, sizeof arrival);
    if (number == routes->arrivals.count) {
        route_id route =
            add_route(routes, (is_typed ? typed_route : untyped_route)(routes, step, block));
        ARRAY_PUSH(&routes->arrivals, route);
    }
    *recent = (struct recent_arrival){arrival, routes->arrivals.items[number] + 1};
    return routes->arrivals.items[number];
}

void routes_free(struct routes *routes)
{
    free(routes->all.items);
    free(routes->steps.items);
    free(routes->arrivals.items);
    key_table_free(&routes->route_keys);
    key_table_free(&routes->step_keys);
    key_table_free(&routes->arrival_keys);
}
