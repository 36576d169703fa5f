#include "heapdump/live_rows.h"

#include "base/age_steps.h"
#include "base/compiler.h"
#include "base/os/os.h"
#include "base/own_memory.h"
#include "heapdump/live_samples.h"

struct aged_part *live_rows_part(const struct live_rows *rows, uint32_t number)
{
    return number ? (struct aged_part *)rows->parts.data + number - 1 : NULL;
}

struct live_row live_rows_get(const struct live_rows *rows, uint32_t index)
{
    return index < rows->count ? rows->rows[index] : (struct live_row){0};
}

static struct aged_part *part_for(struct live_rows *rows, struct live_row *row, int64_t age_ns)
{
    struct aged_part *part = live_rows_part(rows, row->first_part);
    while (part && part->age_ns != age_ns)
        part = live_rows_part(rows, part->next);
    if (!part && (part = own_array_extend(&rows->parts, sizeof *part))) {
        *part = (struct aged_part){.age_ns = age_ns, .next = row->first_part};
        row->first_part = rows->parts.bytes / sizeof *part;
    }
    return part;
}

static void add_aged(struct live_rows *rows, stack_key key, struct sample_weight weight,
                     int64_t age_ns)
{
    size_t steps = 0, index = stack_counters_index(key);
    while (steps < COUNT_OF(age_steps_ns) && age_ns >= age_steps_ns[steps])
        steps++;
    struct aged_part *part = steps && index < rows->count
                                 ? part_for(rows, &rows->rows[index], age_steps_ns[steps - 1])
                                 : NULL;
    if (part) {
        part->weight.objects += weight.objects;
        part->weight.bytes += weight.bytes;
    }
}

void live_rows_add_mapping(struct live_rows *rows, stack_key key, struct sample_weight weight,
                           uint64_t absent_bytes, int64_t age_ns)
{
    if (stack_counters_index(key) < rows->count)
        rows->rows[stack_counters_index(key)].absent_bytes += absent_bytes;
    add_aged(rows, key, weight, age_ns);
}

static void add_sample(struct live_rows *rows, const struct live_sample *sample, int64_t now_ns,
                       bool asks_kernel)
{
    uint32_t generation = stack_counters_generation();
    if (!generation || sample->generation != generation)
        return;
    int64_t born_ns = sample->born_ns;
    uint64_t size = sample->size;
    uintptr_t block = sample->large_block;
    stack_key key = sample->key;
    uint32_t rate = sample->rate, index = stack_counters_index(key);
    /* The block may have been freed meanwhile, and its record taken again. */
    if (sample->generation != generation || sample->born_ns != born_ns || index >= rows->count)
        return;
    struct sample_weight weight = byte_sampler_weight(size, rate);
    struct live_row *row = &rows->rows[index];
    row->sampled_objects++;
    row->sampled_bytes += size;
    if (block && asks_kernel)
        row->untouched_bytes += weight.objects * waste_untouched_bytes(block, size);
    add_aged(rows, key, weight, now_ns - born_ns);
}

bool live_rows_collect(struct live_rows *rows, bool asks_kernel)
{
    size_t count = stack_counters_index_limit();
    *rows = (struct live_rows){.rows = own_memory_map((count + 1) * sizeof *rows->rows)};
    if (!rows->rows)
        return false;
    rows->count = count;
    int64_t now_ns = os_clock_ns(CLOCK_MONOTONIC);
    for (live_sample_id id = 1, limit = live_samples_limit(); id < limit; id++)
        add_sample(rows, live_samples_get(id), now_ns, asks_kernel);
    return true;
}

void live_rows_free(struct live_rows *rows)
{
    own_memory_unmap(rows->rows);
    own_array_free(&rows->parts);
    *rows = (struct live_rows){0};
}
