#include "sampler/cpu/sample_table.h"

#include "base/compiler.h"
#include "base/hash.h"
#include "base/numbers.h"
#include "base/own_memory.h"

#include <string.h>

enum { FIRST_SLOTS = 1024 };

struct cpu_sample_table *cpu_sample_table_create(void)
{
    return own_memory_map(sizeof(struct cpu_sample_table));
}

static uint32_t *find_slot(struct cpu_sample_table *table, const struct cpu_key *key)
{
    uint64_t words[sizeof *key / sizeof(uint64_t)], hash = 0;
    memcpy(words, key, sizeof words);
    for (size_t i = 0; i < COUNT_OF(words); i++)
        hash = hash_mix(hash + words[i]);
    /* The slots are at most half full. */
    for (;; hash++) {
        uint32_t *slot = &table->row_by_hash[hash & (table->slot_count - 1)];
        if (!*slot || memcmp(&table->rows[*slot - 1].key, key, sizeof *key) == 0)
            return slot;
    }
}

struct cpu_sample_table *cpu_sample_table_copy(const struct cpu_sample_table *table)
{
    struct cpu_sample_table *copy = cpu_sample_table_create();
    if (!copy)
        return NULL;
    /* The copy's index stays empty: a key that is added again gets a second row, which is cheaper
     * than touching every page of the index. */
    memcpy(copy, table, (const char *)&table->rows[table->row_count] - (const char *)table);
    copy->first_indexed_row = copy->row_count;
    copy->slot_count = 0;
    return copy;
}

void cpu_sample_table_destroy(struct cpu_sample_table *table)
{
    own_memory_unmap(table);
}

static void keep_index_half_empty(struct cpu_sample_table *table)
{
    if (2 * (table->row_count - table->first_indexed_row) < table->slot_count ||
        table->slot_count == COUNT_OF(table->row_by_hash))
        return;
    table->slot_count = size_max(FIRST_SLOTS, 2 * table->slot_count);
    memset(table->row_by_hash, 0, table->slot_count * sizeof *table->row_by_hash);
    for (size_t row = table->first_indexed_row; row < table->row_count; row++)
        *find_slot(table, &table->rows[row].key) = (uint32_t)row + 1;
}

/* The last rows are kept for [overflow]: one for each start routine, in the table and in its copy.
 */
static struct cpu_row *find_row(struct cpu_sample_table *table, const struct cpu_key *key,
                                int64_t count)
{
    struct cpu_key overflow = {.stack = STACK_OVERFLOW_ID, .routine_id = key->routine_id};
    keep_index_half_empty(table);
    uint32_t *slot = find_slot(table, key);
    if (!*slot && table->row_count >= CPU_SAMPLE_TABLE_MAX_ROWS - 2 * CPU_ROUTINE_IDS) {
        key = &overflow;
        slot = find_slot(table, key);
    }
    if (key->stack == STACK_OVERFLOW_ID)
        table->overflowed_samples += count;
    if (!*slot) {
        table->rows[table->row_count].key = *key;
        *slot = ++table->row_count;
    }
    return &table->rows[*slot - 1];
}

static struct cpu_row *add(struct cpu_sample_table *table, const struct cpu_key *key, int64_t count,
                           int64_t ns)
{
    struct cpu_row *row = find_row(table, key, count);
    row->count += count;
    row->ns += ns;
    table->total_ns += ns;
    table->samples += count > 0 && key->stack != CPU_STACK_REFUSED;
    return row;
}

void cpu_sample_table_add(struct cpu_sample_table *table, const struct cpu_key *key, int64_t count,
                          int64_t ns)
{
    add(table, key, count, ns);
}

void cpu_sample_table_add_first(struct cpu_sample_table *table, const struct cpu_key *key,
                                int64_t ns)
{
    add(table, key, 1, 0)->shares++;
    table->pool_shares[key->routine_id]++;
    cpu_sample_table_add_to_pool(table, key->routine_id, ns);
}

void cpu_sample_table_add_to_pool(struct cpu_sample_table *table, unsigned routine_id, int64_t ns)
{
    table->pool_ns[routine_id] += ns;
    table->total_ns += ns;
}

void cpu_sample_table_share_pools(struct cpu_sample_table *table)
{
    for (struct cpu_row *row = table->rows; row < table->rows + table->row_count; row++) {
        if (!row->shares)
            continue;
        int64_t *pool_ns = &table->pool_ns[row->key.routine_id];
        int64_t *pool_shares = &table->pool_shares[row->key.routine_id];
        int64_t ns = (int64_t)((__int128)*pool_ns * row->shares / *pool_shares);
        row->ns += ns;
        *pool_ns -= ns;
        *pool_shares -= row->shares;
        row->shares = 0;
    }
}
