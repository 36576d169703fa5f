/* Makes one entry of the report out of findings that are one leak to its reader: those that show
 * the same frames, and those of sampled blocks with the site of their unsampled fellows. On a side
 * stack, while no thread is stopped. */
#pragma once

#include "heapdump/leaks/findings.h"
#include "heapdump/leaks/frames.h"

struct leak_member {
    const struct heap_leak *leak;
    const struct code_point *leaf;
    size_t first_point, depth;
    size_t named_depth; /* without the marker that ends a site */
    /* The first member with the same frames has their sum. The others have 0 blocks. */
    struct heap_leak alike;
    /* The member whose frames the group shows has its sum. The others have 0 blocks. */
    struct heap_leak group;
    const struct heap_leak *head; /* that member's leak */
    size_t shared_depth;          /* how many of these frames the head's stand for */
};

struct leak_groups {
    struct own_array members; /* each group's together, and its largest first */
    struct own_array points;
    struct own_array heads; /* of pointers to members, in the order of the report */
};

/* Of the first `count` findings. False when out of memory. Free the groups in any case. */
bool leak_groups_make(struct leak_groups *groups, const struct leak_findings *findings,
                      size_t count, const struct leak_frames *frames);
void leak_groups_free(struct leak_groups *groups);

/* The frames that a report shows, leaf first. Returns how many. */
size_t leak_shown_points(const struct leak_frames *frames, stack_id stack,
                         struct code_point *points[LEAK_MAX_POINTS]);

static inline struct code_point **leak_member_points(const struct leak_groups *groups,
                                                     const struct leak_member *member)
{
    return (struct code_point **)groups->points.data + member->first_point;
}

/* The members of the head's group. */
void leak_group_range(const struct leak_groups *groups, const struct leak_member *head,
                      const struct leak_member **first, const struct leak_member **end);
