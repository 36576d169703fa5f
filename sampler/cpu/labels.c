#include "sampler/cpu/labels.h"

#include "base/hash.h"
#include "base/own_memory.h"
#include "base/own_table.h"

#include <stdatomic.h>
#include <string.h>

enum { MAX_PROBES = 64 };

/* Keys and values in turn, each ended by a zero; the rest is zeros too. */
struct label_text {
    char bytes[CPU_LABELS_MAX_BYTES];
};

static struct own_table texts; /* by id */
static atomic_uint ids_used = 1;
static void *_Atomic ids_by_hash; /* CPU_LABELS_MAX_SETS of them; 0 in an empty slot */
static __thread cpu_labels_id thread_labels;

static struct label_text *text_of(cpu_labels_id id)
{
    return own_table_at(&texts, id, sizeof(struct label_text));
}

static size_t hash_of(const struct label_text *text, size_t bytes)
{
    enum { MULTIPLIER = 131 };
    size_t hash = 0;
    for (size_t i = 0; i < bytes; i++)
        hash = hash * MULTIPLIER + (unsigned char)text->bytes[i];
    return hash_mix(hash);
}

/* Two threads that race may intern one set twice, which only wastes an id. 0 when it is full. */
static cpu_labels_id intern(const struct label_text *text, size_t bytes)
{
    _Atomic cpu_labels_id *slots =
        own_memory_map_once(&ids_by_hash, CPU_LABELS_MAX_SETS * sizeof *slots);
    size_t hash = hash_of(text, bytes);
    for (size_t probe = 0; slots && probe < MAX_PROBES; probe++) {
        _Atomic cpu_labels_id *slot = &slots[(hash + probe) % CPU_LABELS_MAX_SETS];
        /* Pairs with the exchange below. */
        cpu_labels_id found = *slot;
        if (found && memcmp(text_of(found), text, sizeof *text) == 0)
            return found;
        if (found)
            continue;
        cpu_labels_id id = own_table_add(&texts, &ids_used, CPU_LABELS_MAX_SETS + 1, sizeof *text);
        if (id) {
            *text_of(id) = *text;
            atomic_compare_exchange_strong(slot, &found, id);
        }
        return id;
    }
    return 0;
}

static bool append(struct label_text *text, size_t *used, const char *key, const char *value)
{
    size_t key_bytes = strnlen(key, sizeof *text) + 1;
    size_t value_bytes = strnlen(value, sizeof *text) + 1;
    if (*used + key_bytes + value_bytes > sizeof *text)
        return false;
    memcpy(text->bytes + *used, key, key_bytes);
    memcpy(text->bytes + *used + key_bytes, value, value_bytes);
    *used += key_bytes + value_bytes;
    return true;
}

bool cpu_labels_set(const char *key, const char *value)
{
    if (!key || !*key)
        return false;
    struct profile_label old[CPU_LABELS_MAX_PER_SET];
    size_t old_count = cpu_labels_read(thread_labels, old), kept = 0, used = 0;
    struct label_text text = {0};
    for (size_t i = 0; i < old_count; i++) {
        if (strcmp(old[i].key, key) != 0)
            kept += append(&text, &used, old[i].key, old[i].text);
    }
    bool fits = !value || (kept < CPU_LABELS_MAX_PER_SET && append(&text, &used, key, value));
    thread_labels = used ? intern(&text, used) : 0;
    return fits && (thread_labels || !used);
}

cpu_labels_id cpu_labels_of_thread(void)
{
    return thread_labels;
}

size_t cpu_labels_read(cpu_labels_id id, struct profile_label labels[CPU_LABELS_MAX_PER_SET])
{
    if (!id)
        return 0;
    const char *next = text_of(id)->bytes, *end = next + CPU_LABELS_MAX_BYTES;
    size_t count = 0;
    while (next < end && *next) {
        const char *value = next + strlen(next) + 1;
        labels[count++] = (struct profile_label){.key = next, .text = value};
        next = value + strlen(value) + 1;
    }
    return count;
}
