/* Names the place in a root where a pointer lies: a variable if there is one, or else the region.
 */
#pragma once

#include "base/holders_protocol.h"
#include "report/holders/locals.h"
#include "report/holders/routes.h"

struct graph_root {
    enum holders_root kind;
    uint64_t start;
    const char *name;
    struct frame_state frame;
    /* The part that was last asked about, in the root's offsets. */
    struct root_part {
        uint64_t start, end;
        uint64_t origin; /* where the variable starts, or would */
        route_id route;
    } latest;
};

step_id roots_step(struct routes *routes, struct graph_root *root, uint64_t offset);
