#include "report/util/key_table.h"

#include "base/hash.h"
#include "base/numbers.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_SLOT_COUNT = 16 };

static uint32_t hash_bytes(const char *bytes, size_t size)
{
    uint64_t hash = hash_mix(size), word;
    for (; size >= sizeof(word); bytes += sizeof(word), size -= sizeof(word)) {
        memcpy(&word, bytes, sizeof(word));
        hash = hash_mix(hash ^ word);
    }
    word = 0;
    if (size)
        memcpy(&word, bytes, size);
    return (uint32_t)hash_mix(hash ^ word);
}

/* The slot that holds the key, or the empty one where it belongs. */
static uint32_t *slot_for(const struct key_table *table, struct key wanted)
{
    for (size_t probe = wanted.hash;; probe++) {
        uint32_t *slot = &table->slots[probe & (table->slot_count - 1)];
        if (!*slot)
            return slot;
        const struct key *key = &table->keys.items[*slot - 1];
        if (key->hash == wanted.hash && key->size == wanted.size &&
            (!key->size || memcmp(key->bytes, wanted.bytes, key->size) == 0))
            return slot;
    }
}

static void grow_slots(struct key_table *table)
{
    free(table->slots);
    table->slot_count = size_max(2 * table->slot_count, FIRST_SLOT_COUNT);
    table->slots = checked_calloc(table->slot_count, sizeof(*table->slots));
    for (size_t i = 0; i < table->keys.count; i++)
        *slot_for(table, table->keys.items[i]) = i + 1;
}

uint32_t key_table_add(struct key_table *table, const void *bytes, size_t size)
{
    if (2 * table->keys.count >= table->slot_count)
        grow_slots(table);
    struct key key = {bytes, size, hash_bytes(bytes, size)};
    uint32_t *slot = slot_for(table, key);
    if (!*slot) {
        key.bytes = arena_copy(&table->arena, bytes, size);
        ARRAY_PUSH(&table->keys, key);
        *slot = table->keys.count;
    }
    return *slot - 1;
}

uint32_t key_table_find(const struct key_table *table, const void *bytes, size_t size)
{
    if (!table->slot_count)
        return NO_INDEX;
    uint32_t slot = *slot_for(table, (struct key){bytes, size, hash_bytes(bytes, size)});
    return slot ? slot - 1 : NO_INDEX;
}

bool key_table_has(const struct key_table *table, const char *text)
{
    return key_table_find(table, text, strlen(text)) != NO_INDEX;
}

const char *key_table_intern_bytes(struct key_table *table, const void *bytes, size_t size)
{
    uint32_t index = key_table_add(table, bytes, size);
    return table->keys.items[index].bytes;
}

const char *key_table_intern(struct key_table *table, const char *text)
{
    return key_table_intern_bytes(table, text, strlen(text));
}

void key_table_free(struct key_table *table)
{
    free(table->keys.items);
    free(table->slots);
    arena_free(&table->arena);
    *table = (struct key_table){0};
}
