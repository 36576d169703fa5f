/* Follows the graph's pointers with their types. A route is a path together with the shape of the
 * blocks at its end; a step is a route and one field. There are few of either, so that DWARF is
 * read once for each and not for each block.
 *
 * A step to a type that the route has passed before goes back to that place in the path. This folds
 * lists and trees. Where there are no types, labels stand in for them. */
#pragma once

#include "report/holders/fields.h"
#include "report/holders/modules.h"
#include "report/holders/paths.h"

enum { ROUTE_BITS = 24 };
typedef uint32_t route_id, step_id;

/* What the library knows of a block. The label is that of its site, or NULL. */
struct block_facts {
    uint64_t pointer_offset, bytes;
    const struct dynamic_class *class;
    const char *site_label;
};

struct dynamic_class {
    const char *name;
    uint64_t vtable;
    uint64_t header_bytes; /* before the object, in a block of make_shared */
};

struct route {
    path_id path;
    struct shape shape;
    route_id parent; /* NO_INDEX at a root */
    uint64_t recursion_key;
    path_id recursion_path;
    bool is_guess; /* the key is only a size or a site */
    unsigned untyped_steps;
    struct repeat repeat;
};

struct step {
    route_id from;
    path_id path;
    struct shape target;
    bool yields; /* to any other pointer */
    const char *target_label;
};

/* All that decides a block's route. */
struct arrival {
    uint64_t step, pointer_offset;
    uint64_t size_key; /* as much of the size as matters */
    const void *label_source;
};

enum { RECENT_STEPS = 1024 };

struct routes {
    struct modules *modules;
    struct paths *paths;
    ARRAY(struct route) all;
    ARRAY(struct step) steps;
    ARRAY(route_id) arrivals;
    struct key_table route_keys, step_keys, arrival_keys;
    /* Caches before those tables, since each block needs both. */
    struct recent_step {
        uint64_t key;
        route_id from_plus_one;
        step_id step;
    } recent_steps[RECENT_STEPS];
    struct recent_arrival {
        struct arrival arrival;
        route_id route_plus_one;
    } recent_arrivals[RECENT_STEPS];
};

/* A variable's route; the type is NULL if there is none. */
route_id routes_start(struct routes *routes, path_id path, const Dwarf_Die *type);
/* For the pointer at this offset in a block or a variable. It may have HOLDERS_OFFSET_IS_SPARE. */
step_id routes_step(struct routes *routes, route_id from, uint64_t offset);
route_id routes_arrive(struct routes *routes, step_id step, const struct block_facts *block);
void routes_free(struct routes *routes);
