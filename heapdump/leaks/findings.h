/* What a leak scan found. */
#pragma once

#include "base/numbers.h"
#include "base/own_array.h"
#include "base/settings.h"
#include "heapdump/block_stack.h"
#include "heapdump/dump_file.h"

struct leak_amount {
    uint64_t bytes, blocks;
};

enum { LOST_FIRST_BYTES = 32, LOST_BLOCKS_WITH_CONTENTS = 3 };

struct lost_block {
    uintptr_t start;
    size_t size;
    stack_id stack;
    bool indirect;
    uint8_t content_bytes;
    unsigned char contents[LOST_FIRST_BYTES];
};

struct leak_findings {
    struct own_array leaks; /* of struct heap_leak */
    struct own_array
        blocks; /* of struct lost_block, if the settings ask for addresses or contents */
    struct own_array shared; /* identities of the lost and suppressed blocks that a fork copied */
    struct leak_amount total, suppressed;
    struct leak_amount claimed; /* lost, but a relative reports them */
    struct leak_amount python_immortal;
    int process_id;   /* the scan may run in a snapshot, which has another */
    int unstopped_id; /* a thread whose registers may hold the blocks after all, or 0 */
};

static inline struct heap_leak *findings_leaks(const struct leak_findings *findings)
{
    return (struct heap_leak *)findings->leaks.data;
}

static inline size_t findings_count(const struct leak_findings *findings)
{
    return findings->leaks.bytes / sizeof(struct heap_leak);
}

static inline void findings_free(struct leak_findings *findings)
{
    own_array_free(&findings->leaks);
    own_array_free(&findings->blocks);
    own_array_free(&findings->shared);
    *findings = (struct leak_findings){0};
}

/* How many the report draws on: more than it shows, since many may make one entry. */
static inline size_t findings_foremost_count(const struct leak_findings *findings)
{
    enum { FINDINGS_PER_ENTRY = 50, MOST_EXTRA = 4096 };
    size_t entries = settings.leak_max_stacks;
    return size_min(findings_count(findings),
                    entries + size_min(entries * FINDINGS_PER_ENTRY, MOST_EXTRA));
}
