#include "sampler/cpu/tally.h"

#include "base/compiler.h"
#include "base/hash.h"
#include "base/numbers.h"
#include "base/own_memory.h"

#include <string.h>

enum { FIRST_SLOTS = 1024 };

struct cpu_tally *cpu_tally_create(void)
{
    return own_memory_map(sizeof(struct cpu_tally));
}

static uint32_t *find_slot(struct cpu_tally *tally, const struct cpu_key *key)
{
    uint64_t words[sizeof *key / sizeof(uint64_t)], hash = 0;
    memcpy(words, key, sizeof words);
    for (size_t i = 0; i < COUNT_OF(words); i++)
        hash = hash_mix(hash + words[i]);
    /* The slots are at most half full. */
    for (;; hash++) {
        uint32_t *slot = &tally->row_by_hash[hash & (tally->slot_count - 1)];
        if (!*slot || memcmp(&tally->rows[*slot - 1].key, key, sizeof *key) == 0)
            return slot;
    }
}

struct cpu_tally *cpu_tally_copy(const struct cpu_tally *tally)
{
    struct cpu_tally *copy = cpu_tally_create();
    if (!copy)
        return NULL;
    /* The copy's index stays empty: a key that is added again gets a second row, which is cheaper
     * than touching every page of the index. */
    memcpy(copy, tally, (const char *)&tally->rows[tally->row_count] - (const char *)tally);
    copy->first_indexed_row = copy->row_count;
    copy->slot_count = 0;
    return copy;
}

void cpu_tally_destroy(struct cpu_tally *tally)
{
    own_memory_unmap(tally);
}

static void keep_index_half_empty(struct cpu_tally *tally)
{
    if (2 * (tally->row_count - tally->first_indexed_row) < tally->slot_count ||
        tally->slot_count == COUNT_OF(tally->row_by_hash))
        return;
    tally->slot_count = size_max(FIRST_SLOTS, 2 * tally->slot_count);
    memset(tally->row_by_hash, 0, tally->slot_count * sizeof *tally->row_by_hash);
    for (size_t row = tally->first_indexed_row; row < tally->row_count; row++)
        *find_slot(tally, &tally->rows[row].key) = (uint32_t)row + 1;
}

/* The last rows are kept for [overflow]: one for each family, in the tally and in its copy. */
static struct cpu_row *find_row(struct cpu_tally *tally, const struct cpu_key *key, int64_t count)
{
    struct cpu_key overflow = {.stack = STACK_OVERFLOW_ID, .family = key->family};
    keep_index_half_empty(tally);
    uint32_t *slot = find_slot(tally, key);
    if (!*slot && tally->row_count >= CPU_TALLY_MAX_ROWS - 2 * CPU_FAMILIES) {
        key = &overflow;
        slot = find_slot(tally, key);
    }
    if (key->stack == STACK_OVERFLOW_ID)
        tally->overflowed_samples += count;
    if (!*slot) {
        tally->rows[tally->row_count].key = *key;
        *slot = ++tally->row_count;
    }
    return &tally->rows[*slot - 1];
}

static struct cpu_row *add(struct cpu_tally *tally, const struct cpu_key *key, int64_t count,
                           int64_t ns)
{
    struct cpu_row *row = find_row(tally, key, count);
    row->count += count;
    row->ns += ns;
    tally->total_ns += ns;
    tally->samples += count > 0 && key->stack != CPU_STACK_REFUSED;
    return row;
}

void cpu_tally_add(struct cpu_tally *tally, const struct cpu_key *key, int64_t count, int64_t ns)
{
    add(tally, key, count, ns);
}

void cpu_tally_add_first(struct cpu_tally *tally, const struct cpu_key *key, int64_t ns)
{
    add(tally, key, 1, 0)->shares++;
    tally->pool_shares[key->family]++;
    cpu_tally_add_to_pool(tally, key->family, ns);
}

void cpu_tally_add_to_pool(struct cpu_tally *tally, unsigned family, int64_t ns)
{
    tally->pool_ns[family] += ns;
    tally->total_ns += ns;
}

void cpu_tally_share_pools(struct cpu_tally *tally)
{
    for (struct cpu_row *row = tally->rows; row < tally->rows + tally->row_count; row++) {
        if (!row->shares)
            continue;
        int64_t *pool_ns = &tally->pool_ns[row->key.family];
        int64_t *pool_shares = &tally->pool_shares[row->key.family];
        int64_t ns = (int64_t)((__int128)*pool_ns * row->shares / *pool_shares);
        row->ns += ns;
        *pool_ns -= ns;
        *pool_shares -= row->shares;
        row->shares = 0;
    }
}
