#include "override/gperftools/text_forms.h"

#include "base/os/descriptor.h"
#include "base/os/file_reading.h"
#include "base/os/own_files.h"
#include "base/settings.h"
#include "heapdump/stack_counters.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { EXACT_DEPTH = 32, SAMPLED_DEPTH = 31, PIECE_BYTES = 256, MAPS_BATCH_BYTES = 4096 };

struct counts {
    int64_t live_objects, live_bytes, all_objects, all_bytes;
};

struct text {
    heap_text_sink *sink;
    void *context;
    uint32_t rate;
    struct counts totals;
};

__attribute__((format(printf, 2, 3))) static void print(struct text *text, const char *format, ...)
{
    char piece[PIECE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    /* NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): va_start is just above. */
    vsnprintf(piece, sizeof piece, format, arguments);
    va_end(arguments);
    text->sink(piece, strlen(piece), text->context);
}

static void print_counts(struct text *text, struct counts counts)
{
    print(text, "%6" PRId64 ": %8" PRId64 " [%6" PRId64 ": %8" PRId64 "] @", counts.live_objects,
          counts.live_bytes, counts.all_objects, counts.all_bytes);
}

static void print_line(struct text *text, struct counts counts, stack_id stack, size_t max_depth)
{
    uintptr_t addresses[EXACT_DEPTH];
    size_t depth = stack_table_addresses(stack, addresses, max_depth);
    print_counts(text, counts);
    /* These forms hold plain return addresses. Readers refuse a line that has none. */
    for (size_t frame = 0; frame < depth; frame++)
        print(text, " 0x%08" PRIxPTR, addresses[frame] + 1);
    print(text, "%s\n", depth ? "" : " 0x00000001");
}

static void print_mappings(struct text *text)
{
    print(text, "\nMAPPED_LIBRARIES:\n");
    int maps = descriptor_open(OWN_MAPS_PATH, O_RDONLY);
    if (maps < 0)
        return;
    char batch[MAPS_BATCH_BYTES];
    for (size_t offset = 0, bytes; (bytes = file_read_at(maps, offset, batch, sizeof batch));
         offset += bytes)
        text->sink(batch, bytes, text->context);
    descriptor_close(maps);
}

static void add_to_totals(const struct stack_counters_row *row, void *context)
{
    struct counts *totals = &((struct text *)context)->totals;
    totals->live_objects += row->inuse_objects;
    totals->live_bytes += row->inuse_bytes;
    totals->all_objects += row->alloc_objects;
    totals->all_bytes += row->alloc_bytes;
}

static void print_stack(const struct stack_counters_row *row, void *text)
{
    struct counts counts = {row->inuse_objects, row->inuse_bytes, row->alloc_objects,
                            row->alloc_bytes};
    print_line(text, counts, row->stack, EXACT_DEPTH);
}

void heap_text_exact(heap_text_sink *sink, void *context)
{
    struct text text = {.sink = sink, .context = context};
    malloc_pause_sampling();
    stack_counters_each(add_to_totals, &text);
    print(&text, "heap profile: ");
    print_counts(&text, text.totals);
    print(&text, " heapprofile\n");
    stack_counters_each(print_stack, &text);
    print_mappings(&text);
    malloc_resume_sampling();
}

/* Undoes the scaling: how many samples at this rate, and of what size, give the row's estimate. */
static int64_t count_samples(const struct stack_counters_row *row, uint32_t rate, int64_t *size)
{
    if (!row->live.objects)
        return 0;
    *size = (int64_t)((row->live.bytes + row->live.objects / 2) / row->live.objects);
    uint64_t each = byte_sampler_weight((size_t)*size, rate).objects;
    return stack_counters_round((unsigned __int128)row->live.objects * WEIGHT_ONE / each,
                                row->stack);
}

static void add_samples_to_totals(const struct stack_counters_row *row, void *context)
{
    struct text *text = context;
    int64_t size = 0, samples = count_samples(row, text->rate, &size);
    text->totals.all_objects = text->totals.live_objects += samples;
    text->totals.all_bytes = text->totals.live_bytes += samples * size;
}

static void print_samples(const struct stack_counters_row *row, void *context)
{
    struct text *text = context;
    int64_t size = 0;
    for (int64_t left = count_samples(row, text->rate, &size); left > 0; left--)
        print_line(text, (struct counts){1, size, 1, size}, row->stack, SAMPLED_DEPTH);
}

void heap_text_sampled(heap_text_sink *sink, void *context)
{
    struct text text = {.sink = sink, .context = context};
    uint64_t interval_bytes = (uint64_t)settings.tcmalloc_sample_interval_bytes;
    bool samples = interval_bytes && byte_sampler_find_rate(interval_bytes, &text.rate);
    malloc_pause_sampling();
    if (samples)
        stack_counters_each(add_samples_to_totals, &text);
    else
        print(&text, "%%warn\n%%warn This heap profile has no data, because sampling is off.\n"
                     "%%warn Set TCMALLOC_SAMPLE_PARAMETER, usually to 524288.\n%%warn\n");
    print(&text, "heap profile: ");
    print_counts(&text, text.totals);
    print(&text, " heap_v2/%" PRIu64 "\n", interval_bytes);
    if (samples)
        stack_counters_each(print_samples, &text);
    print_mappings(&text);
    malloc_resume_sampling();
}
