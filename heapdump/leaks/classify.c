/* The first pass walks from each lost block that no earlier walk has met, and calls it a leader.
 * No leader reaches a later one. So when the second pass walks from the leaders again, last first,
 * those that it has not met by their turn are the direct leaks. */
#include "heapdump/leaks/classify.h"

#include "base/numbers.h"
#include "base/os/readable.h"
#include "base/settings.h"
#include "base/sort.h"
#include "heapdump/scan/bit_set.h"

#include <string.h>

enum label {
    LABEL_UNSEEN,
    LABEL_SEEN, /* after the second pass, a direct leak that reaches nothing */
    LABEL_DIRECT,
    LABEL_SHARED,
    LABEL_KEPT, /* plus the stack that keeps it */
};

struct classifier {
    struct walker *walker;
    const uint64_t *reached;
    leak_excuse *excuse;
    void *excuse_context;
    struct leak_findings *findings;
    uint32_t *labels;         /* by block index */
    uint32_t *positions;      /* in the findings, from 1; by stack and directness */
    struct own_array leaders; /* addresses of those that reach a lost block */
    bool has_met_lost_block;
    uint32_t keeper_label;
    bool is_out_of_memory;
};

static bool claim_unseen(const struct survey_block *block, void *context)
{
    struct classifier *classifier = context;
    if (bit_set_has(classifier->reached, block->index))
        return false;
    classifier->has_met_lost_block = true;
    bool is_new = classifier->labels[block->index] == LABEL_UNSEEN;
    classifier->labels[block->index] = LABEL_SEEN;
    return is_new;
}

static void lead_if_unseen(const struct survey_block *block, void *context)
{
    struct classifier *classifier = context;
    if (!claim_unseen(block, classifier))
        return;
    classifier->has_met_lost_block = false;
    walker_add_block(classifier->walker, block);
    walker_run(classifier->walker, claim_unseen, classifier);
    if (classifier->has_met_lost_block &&
        !own_array_append(&classifier->leaders, &block->start, sizeof block->start))
        classifier->is_out_of_memory = true;
}

static bool claim_for_keeper(const struct survey_block *block, void *context)
{
    struct classifier *classifier = context;
    if (bit_set_has(classifier->reached, block->index))
        return false;
    uint32_t *label = &classifier->labels[block->index];
    if (*label == LABEL_DIRECT || *label == LABEL_SHARED || *label == classifier->keeper_label)
        return false;
    *label = *label == LABEL_SEEN ? classifier->keeper_label : LABEL_SHARED;
    return true;
}

static void find_keepers(struct classifier *classifier)
{
    const uintptr_t *leaders = (const uintptr_t *)classifier->leaders.data;
    for (size_t i = classifier->leaders.bytes / sizeof *leaders; i-- > 0;) {
        struct survey_block block;
        if (!survey_find(leaders[i], &block) || classifier->labels[block.index] != LABEL_SEEN)
            continue;
        classifier->labels[block.index] = LABEL_DIRECT;
        classifier->keeper_label = LABEL_KEPT + block_stack(&block);
        walker_add_block(classifier->walker, &block);
        walker_run(classifier->walker, claim_for_keeper, classifier);
    }
}

/* Valid until the next call. NULL when out of memory. */
static struct heap_leak *leak_of(struct classifier *classifier, stack_id stack, bool indirect)
{
    struct leak_findings *findings = classifier->findings;
    uint32_t *position = &classifier->positions[2 * stack + indirect];
    if (!*position) {
        struct heap_leak leak = {
            .stack = stack, .unsampled = stack == STACK_UNSAMPLED_ID, .indirect = indirect};
        if (!own_array_append(&findings->leaks, &leak, sizeof leak)) {
            classifier->is_out_of_memory = true;
            return NULL;
        }
        *position = findings_count(findings);
    }
    return &findings_leaks(findings)[*position - 1];
}

static void copy_contents(struct lost_block *lost)
{
    size_t bytes = size_min(lost->size, sizeof lost->contents);
    if (!bytes || !readable_check(&(struct readable_range){0}, lost->start, bytes))
        return;
    memcpy(lost->contents, (const void *)lost->start, bytes);
    lost->content_bytes = bytes;
}

static void count_if_lost(const struct survey_block *block, void *context)
{
    struct classifier *classifier = context;
    uint32_t label = classifier->labels[block->index];
    struct lost_block lost = {.start = block->start,
                              .size = block->size,
                              .stack = block_stack(block),
                              .indirect = label >= LABEL_SHARED};
    if (label == LABEL_SEEN && classifier->excuse(block, classifier->excuse_context))
        return;
    classifier->findings->total.bytes += lost.size;
    classifier->findings->total.blocks++;
    struct heap_leak *leak = leak_of(classifier, lost.stack, lost.indirect);
    if (leak) {
        leak->bytes += lost.size;
        leak->min_size = leak->blocks++ ? size_min(leak->min_size, lost.size) : lost.size;
        leak->max_size = size_max(leak->max_size, lost.size);
    }
    if (leak && settings.leak_prints_contents && leak->blocks <= LOST_BLOCKS_WITH_CONTENTS)
        copy_contents(&lost);
    if (label >= LABEL_KEPT && (leak = leak_of(classifier, label - LABEL_KEPT, false))) {
        leak->kept_bytes += lost.size;
        leak->kept_blocks++;
    }
    if ((settings.leak_prints_addresses || lost.content_bytes) &&
        !own_array_append(&classifier->findings->blocks, &lost, sizeof lost))
        classifier->is_out_of_memory = true;
}

bool leak_classify(struct walker *walker, const uint64_t *reached, leak_excuse *excuse,
                   void *context, struct leak_findings *findings)
{
    size_t label_count = survey_index_limit(), position_count = 2 * (size_t)stack_table_count();
    uint32_t *tables = own_memory_map((label_count + position_count) * sizeof *tables);
    if (!tables)
        return false;
    struct classifier classifier = {.walker = walker,
                                    .reached = reached,
                                    .excuse = excuse,
                                    .excuse_context = context,
                                    .findings = findings,
                                    .labels = tables,
                                    .positions = tables + label_count};
    survey_each_unmarked_block(reached, lead_if_unseen, &classifier);
    find_keepers(&classifier);
    survey_each_unmarked_block(reached, count_if_lost, &classifier);
    own_array_free(&classifier.leaders);
    own_memory_unmap(tables);
    return !classifier.is_out_of_memory;
}

static int compare_leaks(const void *first, const void *second)
{
    const struct heap_leak *a = first, *b = second;
    int order = COMPARE(a->indirect, b->indirect);
    if (!order)
        order = COMPARE(b->bytes + b->kept_bytes, a->bytes + a->kept_bytes);
    return order ? order : COMPARE(a->stack, b->stack);
}

void leak_sort_findings(struct leak_findings *findings)
{
    sort_first(findings_leaks(findings), findings_count(findings),
               findings_foremost_count(findings), sizeof(struct heap_leak), compare_leaks);
}
