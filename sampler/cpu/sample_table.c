#include "sampler/cpu/sample_table.h"

#include "base/compiler.h"
#include "base/hash.h"
#include "base/own_memory.h"

#include <string.h>

enum { FIRST_ROWS = 512, SLOTS_PER_ROW = 2 };

static size_t mapped_bytes(size_t capacity)
{
    return capacity * (sizeof(struct cpu_row) + SLOTS_PER_ROW * sizeof(uint32_t));
}

/* A slot holds a row's index plus one, or 0. At least half of them are empty. */
static uint32_t *find_slot(struct cpu_sample_table *table, const struct cpu_key *key)
{
    uint32_t *slots = (uint32_t *)(table->rows + table->capacity);
    uint64_t words[sizeof *key / sizeof(uint64_t)], hash = 0;
    memcpy(words, key, sizeof words);
    for (size_t i = 0; i < COUNT_OF(words); i++)
        hash = hash_mix(hash + words[i]);
    for (;; hash++) {
        uint32_t *slot = &slots[hash & (SLOTS_PER_ROW * table->capacity - 1)];
        if (!*slot || memcmp(&table->rows[*slot - 1].key, key, sizeof *key) == 0)
            return slot;
    }
}

/* Gives the table a fresh copy of its rows, and leaves the old ones to the caller. */
static bool copy_rows(struct cpu_sample_table *table, size_t capacity)
{
    struct cpu_row *rows = own_memory_map(mapped_bytes(capacity));
    if (!rows)
        return false;
    if (table->rows)
        memcpy(rows, table->rows, table->row_count * sizeof *rows);
    table->rows = rows;
    table->capacity = capacity;
    for (size_t row = 0; row < table->row_count; row++)
        *find_slot(table, &rows[row].key) = (uint32_t)row + 1;
    return true;
}

struct cpu_sample_table *cpu_sample_table_copy(const struct cpu_sample_table *table)
{
    struct cpu_sample_table *copy = own_memory_map(sizeof *copy);
    if (!copy)
        return NULL;
    *copy = *table;
    if (copy_rows(copy, table->capacity))
        return copy;
    own_memory_unmap(copy);
    return NULL;
}

struct cpu_sample_table *cpu_sample_table_create(void)
{
    return cpu_sample_table_copy(&(struct cpu_sample_table){.capacity = FIRST_ROWS});
}

void cpu_sample_table_destroy(struct cpu_sample_table *table)
{
    if (table)
        own_memory_unmap(table->rows);
    own_memory_unmap(table);
}

/* The last rows are kept for [overflow]: one for each start routine. */
static bool make_room(struct cpu_sample_table *table)
{
    struct cpu_row *old_rows = table->rows;
    if (table->row_count < table->capacity - CPU_ROUTINE_IDS)
        return true;
    if (table->capacity == CPU_SAMPLE_TABLE_MAX_ROWS || !copy_rows(table, 2 * table->capacity))
        return false;
    own_memory_unmap(old_rows);
    return true;
}

static struct cpu_row *find_row(struct cpu_sample_table *table, const struct cpu_key *key,
                                int64_t count)
{
    struct cpu_key overflow = {.stack = STACK_OVERFLOW_ID, .routine_id = key->routine_id};
    uint32_t *slot = find_slot(table, key);
    if (!*slot) {
        key = make_room(table) ? key : &overflow;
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

void cpu_sample_table_add_all(struct cpu_sample_table *table, const struct cpu_sample_table *other)
{
    int64_t samples = table->samples + other->samples;
    for (const struct cpu_row *row = other->rows; row < other->rows + other->row_count; row++)
        add(table, &row->key, row->count, row->ns)->shares += row->shares;
    table->samples = samples;
    table->in_step_ns += other->in_step_ns;
    for (unsigned routine_id = 0; routine_id < CPU_ROUTINE_IDS; routine_id++) {
        cpu_sample_table_add_to_pool(table, routine_id, other->pool_ns[routine_id]);
        table->pool_shares[routine_id] += other->pool_shares[routine_id];
    }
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
