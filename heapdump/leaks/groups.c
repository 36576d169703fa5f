#include "heapdump/leaks/groups.h"

#include "base/numbers.h"
#include "base/sort.h"
#include "sampler/python/interpreter.h"

#include <string.h>

static bool is_python(const struct code_point *point)
{
    return point->named.file != NULL;
}

/* The interpreter's frames go where Python's own say what it was doing. */
size_t leak_shown_points(const struct leak_frames *frames, stack_id stack,
                         struct code_point *points[LEAK_MAX_POINTS])
{
    size_t depth = leak_frames_shown_depth(points, leak_frames_points(frames, stack, points));
    bool has_python = false;
    for (size_t level = 0; level < depth; level++)
        has_python |= is_python(points[level]);
    size_t kept = 0;
    for (size_t level = 0; level < depth; level++) {
        if (!has_python || !python_is_interpreter(points[level]->named.address))
            points[kept++] = points[level];
    }
    return kept;
}

static struct leak_member *members_begin(const struct leak_groups *groups)
{
    return (struct leak_member *)groups->members.data;
}

static struct leak_member *members_end(const struct leak_groups *groups)
{
    return (struct leak_member *)(groups->members.data + groups->members.bytes);
}

static bool is_made_by_python(const struct leak_frames *frames, stack_id stack)
{
    struct code_point *points[LEAK_MAX_POINTS];
    return leak_frames_points(frames, stack, points) &&
           python_is_interpreter(points[0]->named.address);
}

/* The site of a block that Python's API made for an extension is only the line. */
static const struct code_point *leaf_of_site(const struct leak_frames *frames, stack_id stack,
                                             struct code_point *const *shown, size_t depth)
{
    size_t line = 0;
    while (line < depth && !is_python(shown[line]))
        line++;
    if (line < depth && is_made_by_python(frames, stack))
        return shown[line];
    return depth ? shown[0] : NULL;
}

static bool add_member(struct leak_groups *groups, const struct heap_leak *leak,
                       const struct leak_frames *frames)
{
    struct code_point *points[LEAK_MAX_POINTS];
    size_t depth = leak_shown_points(frames, leak->stack, points);
    const char *last = depth ? points[depth - 1]->named.function : NULL;
    struct leak_member member = {.leak = leak,
                                 .leaf = leaf_of_site(frames, leak->stack, points, depth),
                                 .first_point = groups->points.bytes / sizeof(void *),
                                 .depth = depth,
                                 .named_depth = depth - (last && !strcmp(last, "[truncated]"))};
    return (!depth || own_array_append(&groups->points, points, depth * sizeof(void *))) &&
           own_array_append(&groups->members, &member, sizeof member);
}

static void add_to(struct heap_leak *sum, const struct heap_leak *leak)
{
    if (!sum->blocks && !sum->kept_blocks) {
        *sum = *leak;
        return;
    }
    sum->bytes += leak->bytes;
    sum->blocks += leak->blocks;
    sum->kept_bytes += leak->kept_bytes;
    sum->kept_blocks += leak->kept_blocks;
    sum->min_size = size_min(sum->min_size, leak->min_size);
    sum->max_size = size_max(sum->max_size, leak->max_size);
}

/* How many frames of the stack a site stands for, or 0 if it is not that stack's site. A site's
 * line of Python need not follow its native frames directly. */
static size_t depth_under_site(const struct leak_groups *groups, const struct leak_member *site,
                               const struct leak_member *stack)
{
    struct code_point **outline = leak_member_points(groups, site);
    struct code_point **points = leak_member_points(groups, stack);
    if (site->named_depth == site->depth)
        return 0;
    size_t level = 0;
    for (size_t i = 0; i < site->named_depth; i++, level++) {
        while (is_python(outline[i]) && level < stack->depth && !is_python(points[level]))
            level++;
        if (level == stack->depth || points[level] != outline[i])
            return 0;
    }
    return level;
}

static bool look_alike(const struct leak_groups *groups, const struct leak_member *first,
                       const struct leak_member *second)
{
    return first == second ||
           (first->depth && first->depth == second->depth &&
            !memcmp(leak_member_points(groups, first), leak_member_points(groups, second),
                    first->depth * sizeof(void *)));
}

/* For members with one leaf, the shortest first. So a head comes before the rest of its group. */
static void join_group(const struct leak_groups *groups, struct leak_member *first,
                       struct leak_member *member)
{
    struct leak_member *head = first, *alike = first;
    while (head < member && !(head->head == head->leak && (look_alike(groups, head, member) ||
                                                           depth_under_site(groups, head, member))))
        head++;
    while (!look_alike(groups, alike, member))
        alike++;
    member->head = head->leak;
    member->shared_depth =
        look_alike(groups, head, member) ? member->depth : depth_under_site(groups, head, member);
    /* The extension's frames lie inside the line, and say the most. */
    if (member->depth &&
        leak_member_points(groups, member)[0] != leak_member_points(groups, head)[0])
        member->shared_depth = 0;
    add_to(&head->group, member->leak);
    add_to(&alike->alike, member->leak);
}

static int compare_leaves(const struct leak_member *a, const struct leak_member *b)
{
    return COMPARE(a->leak->indirect, b->leak->indirect)
               ?: COMPARE((uintptr_t)a->leaf, (uintptr_t)b->leaf);
}

static int by_leaf_and_depth(const void *left, const void *right)
{
    const struct leak_member *a = left, *b = right;
    return compare_leaves(a, b) ?: COMPARE(a->named_depth, b->named_depth) ?: COMPARE(a->leak, b->leak);
}

static int by_group_and_size(const void *left, const void *right)
{
    const struct leak_member *a = left, *b = right;
    return COMPARE(a->head, b->head) ?: COMPARE(b->alike.bytes, a->alike.bytes) ?: COMPARE(a->leak, b->leak);
}

static int by_rank(const void *left, const void *right)
{
    const struct leak_member *a = *(const struct leak_member *const *)left;
    const struct leak_member *b = *(const struct leak_member *const *)right;
    uint64_t a_bytes = a->group.bytes + a->group.kept_bytes;
    uint64_t b_bytes = b->group.bytes + b->group.kept_bytes;
    return COMPARE(a->leak->indirect, b->leak->indirect) ?: COMPARE(b_bytes, a_bytes) ?: COMPARE(a->leak, b->leak);
}

bool leak_groups_make(struct leak_groups *groups, const struct leak_findings *findings,
                      size_t count, const struct leak_frames *frames)
{
    *groups = (struct leak_groups){0};
    for (size_t i = 0; i < count; i++) {
        if (!add_member(groups, &findings_leaks(findings)[i], frames))
            return false;
    }
    struct leak_member *members = members_begin(groups);
    sort_in_place(members, count, sizeof *members, by_leaf_and_depth);
    for (size_t i = 0, first = 0; i < count; i++) {
        first = compare_leaves(&members[first], &members[i]) ? i : first;
        join_group(groups, &members[first], &members[i]);
    }
    sort_in_place(members, count, sizeof *members, by_group_and_size);
    for (size_t i = 0; i < count; i++) {
        const struct leak_member *head = &members[i];
        if (head->leak == head->head && !own_array_append(&groups->heads, &head, sizeof(void *)))
            return false;
    }
    sort_in_place(groups->heads.data, groups->heads.bytes / sizeof(void *), sizeof(void *),
                  by_rank);
    return true;
}

void leak_group_range(const struct leak_groups *groups, const struct leak_member *head,
                      const struct leak_member **first, const struct leak_member **end)
{
    *first = *end = head;
    while (*first > members_begin(groups) && (*first)[-1].head == head->leak)
        --*first;
    while (*end < members_end(groups) && (*end)->head == head->leak)
        ++*end;
}

void leak_groups_free(struct leak_groups *groups)
{
    own_array_free(&groups->members);
    own_array_free(&groups->points);
    own_array_free(&groups->heads);
}
