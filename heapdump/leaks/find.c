#include "heapdump/leaks/find.h"

#include "base/hash.h"
#include "base/settings.h"
#include "heapdump/leaks/baseline.h"
#include "heapdump/leaks/claims.h"
#include "heapdump/leaks/classify.h"
#include "heapdump/leaks/exempt.h"
#include "heapdump/leaks/inherited.h"
#include "heapdump/leaks/own_blocks.h"
#include "heapdump/scan/bit_set.h"
#include "heapdump/scan/roots.h"
#include "heapdump/scan/stopped_heap.h"
#include "sampler/python/immortal.h"

#include <errno.h>

struct scan {
    const struct leak_request *request;
    struct leak_findings *findings;
    struct walker walker;
    uint64_t *reached; /* by block index */
    bool may_have_leaks;
    struct python_immortal_search immortals;
};

static bool claim_unreached(const struct survey_block *block, void *reached)
{
    return bit_set_add(reached, block->index);
}

static void reach_from_exempt(const struct survey_block *block, void *context)
{
    struct scan *scan = context;
    if (!leak_is_exempt(block)) {
        scan->may_have_leaks = true;
        return;
    }
    bit_set_add(scan->reached, block->index);
    walker_add_block(&scan->walker, block);
    walker_run(&scan->walker, claim_unreached, scan->reached);
}

/* Notes the identity for a claim. Short of memory, a block may count in two processes. */
static bool counts_in_relative(struct scan *scan, uint64_t identity)
{
    const struct leak_request *request = scan->request;
    if (!identity || !request->is_at_exit)
        return false;
    own_array_append(&scan->findings->shared, &identity, sizeof identity);
    return request->claimed && leak_claims_include(request->claimed, identity);
}

static bool reach_as_suppressed(const struct survey_block *block, void *context)
{
    struct scan *scan = context;
    if (!bit_set_add(scan->reached, block->index))
        return false;
    /* Under another identity, since a relative may lose it where nothing suppresses it. */
    if (counts_in_relative(scan, hash_mix(leak_shared_identity(block))))
        return true;
    scan->findings->suppressed.bytes += block->size;
    scan->findings->suppressed.blocks++;
    return true;
}

static void reach_from_suppressed(const struct survey_block *block, void *context)
{
    struct scan *scan = context;
    if (bit_set_has(scan->request->suppressed_stacks, block_stack(block)) &&
        reach_as_suppressed(block, scan)) {
        walker_add_block(&scan->walker, block);
        walker_run(&scan->walker, reach_as_suppressed, scan);
    }
}

static void leave_out(const struct survey_block *block, void *reached)
{
    bit_set_add(reached, block->index);
}

static void leave_out_if_old(const struct survey_block *block, void *context)
{
    struct scan *scan = context;
    if (leak_baseline_has(scan->request->baseline, block))
        leave_out(block, scan->reached);
}

static void leave_out_if_claimed(const struct survey_block *block, void *context)
{
    struct scan *scan = context;
    if (counts_in_relative(scan, leak_shared_identity(block))) {
        leave_out(block, scan->reached);
        scan->findings->claimed.bytes += block->size;
        scan->findings->claimed.blocks++;
    }
}

static void count_as_pythons(struct scan *scan, const struct survey_block *block)
{
    scan->findings->python_immortal.bytes += block->size;
    scan->findings->python_immortal.blocks++;
}

static void leave_out_if_immortal(const struct survey_block *block, void *context)
{
    struct scan *scan = context;
    if (python_is_immortal(&scan->immortals, block->start, block->size)) {
        leave_out(block, scan->reached);
        count_as_pythons(scan, block);
    }
}

static bool excuse_dropped_lock(const struct survey_block *block, void *context)
{
    struct scan *scan = context;
    bool is_lock =
        python_is_loaded && scan->request->is_fork_child &&
        python_is_own_lock(&scan->immortals, block->start, block->size, block_stack(block));
    if (is_lock)
        count_as_pythons(scan, block);
    return is_lock;
}

static void add_root(const struct root *root, void *context)
{
    struct scan *scan = context;
    bool is_global = root->kind == ROOT_DATA || root->kind == ROOT_OUTSIDE_WORDS;
    struct survey_block block;
    if (!(is_global ? settings.leak_globals_are_roots : settings.leak_threads_are_roots))
        return;
    if (root->kind == ROOT_REGISTERS || root->kind == ROOT_OUTSIDE_WORDS)
        walker_add_own(&scan->walker, (const void *)root->start, root->end - root->start);
    else if (root->kind != ROOT_STACK_BLOCK)
        walker_add_range(root->start, root->end, &scan->walker);
    else if (survey_find(root->start, &block))
        leave_out(&block, scan->reached);
}

/* These three return false when out of memory. */

static bool add_roots(struct scan *scan, struct world *world)
{
    const struct root_sources sources = {scan->walker.map, world, &scan->request->caller,
                                         leak_threads_have_vanished()};
    leak_exempt_add_roots(&scan->walker);
    return scan->request->has_no_roots || roots_each(&sources, add_root, scan);
}

static bool look_at_own_blocks(struct scan *scan, struct world *world)
{
    if (!add_roots(scan, world))
        return false;
    roots_each_kept_block(leave_out, scan->reached);
    scan->may_have_leaks = !leak_own_blocks_are_reached(&scan->walker, scan->reached);
    return true;
}

static bool mark_and_sweep(struct scan *scan, struct world *world)
{
    const struct leak_request *request = scan->request;
    scan->may_have_leaks = false;
    scan->immortals = (struct python_immortal_search){0};
    if (!add_roots(scan, world))
        return false;
    walker_run(&scan->walker, claim_unreached, scan->reached);
    survey_each_unmarked_block(scan->reached, reach_from_exempt, scan);
    if (!scan->may_have_leaks)
        return true;

    roots_each_kept_block(leave_out, scan->reached);
    if (request->suppressed_stacks)
        survey_each_unmarked_block(scan->reached, reach_from_suppressed, scan);
    if (request->baseline)
        survey_each_unmarked_block(scan->reached, leave_out_if_old, scan);
    if (python_is_loaded)
        survey_each_unmarked_block(scan->reached, leave_out_if_immortal, scan);
    if (leak_family_identity())
        survey_each_unmarked_block(scan->reached, leave_out_if_claimed, scan);
    return leak_classify(&scan->walker, scan->reached, excuse_dropped_lock, scan, scan->findings);
}

static int walk(struct scan *scan, struct world *world, const struct memory_map *map,
                bool (*method)(struct scan *scan, struct world *world))
{
    scan->reached = survey_create_marks();
    if (!scan->reached)
        return -ENOMEM;
    walker_start(&scan->walker, map, scan->reached);
    bool is_complete = method(scan, world) && !scan->walker.is_out_of_memory;
    walker_free(&scan->walker);
    own_memory_unmap(scan->reached);
    return is_complete ? 0 : -ENOMEM;
}

static int scan_stopped_heap(struct world *world, struct memory_map *map, void *context)
{
    struct scan *scan = context;
    findings_free(scan->findings);
    scan->findings->process_id = world->process_id;
    if (scan->request->is_at_exit && leak_inherited_blocks_exist() &&
        leak_written_pages_are_unshared()) {
        /* Fewer roots can only leave more doubt, and shared memory seldom holds such pointers. */
        map->skips_inherited_pages = map->skips_shared_mappings = true;
        int error = walk(scan, world, map, look_at_own_blocks);
        map->skips_shared_mappings = false;
        if (!error && scan->may_have_leaks)
            error = walk(scan, world, map, look_at_own_blocks);
        if (error || !scan->may_have_leaks)
            return error;
        map->skips_inherited_pages = false;
    }
    return walk(scan, world, map, mark_and_sweep);
}

bool leak_find(const struct leak_request *request, struct leak_findings *findings)
{
    struct scan scan = {.request = request, .findings = findings};
    struct stopped_heap_result result = stopped_heap_visit("leak check", scan_stopped_heap, &scan);
    findings->unstopped_id = result.unstopped_id;
    leak_sort_findings(findings);
    return result.is_done;
}
