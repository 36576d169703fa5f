/* Properties of the model, the encoder and the readers, over random profiles of fixed seeds. */
#include "base/compiler.h"
#include "report/aggregate/noise.h"
#include "report/aggregate/table.h"
#include "report/model/encode.h"
#include "report/model/merge.h"
#include "report/read/limits.h"
#include "report/read/read.h"

#include <criterion/criterion.h>
#include <libdeflate.h>
#include <math.h>

enum { SEEDS = 100, TYPES = 2, MAX_DEPTH = 6, MAX_LINES = 3, LOCATIONS = 12, SAMPLES = 40 };
enum { MODULE_BYTES = 0x1000, MAX_VALUE = 1 << 30 };

static const char *const words[] = {"main", "a b", "caf\xc3\xa9", "\n", "_Z1fv", "x"};

static uint32_t below(unsigned *seed, uint32_t bound)
{
    return (uint32_t)rand_r(seed) % bound;
}

static const char *any_word(unsigned *seed)
{
    return words[below(seed, COUNT_OF(words))];
}

static void add_random_location(struct profile *profile, unsigned *seed)
{
    struct line lines[MAX_LINES];
    for (size_t i = 0; i < MAX_LINES; i++) {
        struct function function = {any_word(seed), any_word(seed), any_word(seed), below(seed, 9),
                                    SIGNATURE_UNKNOWN};
        lines[i] = (struct line){profile_add_function(profile, function), below(seed, 9)};
    }
    profile_add_location(
        profile, (struct location){
                     .address = profile->mappings.items[0].start + below(seed, MODULE_BYTES),
                     .line_count = below(seed, MAX_LINES + 1),
                     .lines = lines,
                 });
}

static struct profile *random_profile(unsigned seed, uint64_t load_address)
{
    struct profile *profile = profile_new();
    profile_add_type(profile, "samples", "count");
    profile_add_type(profile, "cpu", "nanoseconds");
    profile_add_fact(profile, "command", any_word(&seed));
    profile->period = below(&seed, MAX_VALUE);
    profile->time_ns = below(&seed, MAX_VALUE);
    profile->duration_ns = below(&seed, MAX_VALUE);
    profile->period_type = profile->types.items[1];
    profile->default_type = profile->types.items[below(&seed, TYPES)].name;
    profile->drop_frames = any_word(&seed);
    profile->keep_frames = any_word(&seed);
    profile_add_mapping(profile, (struct mapping){.start = load_address,
                                                  .limit = load_address + MODULE_BYTES,
                                                  .file_offset = below(&seed, MAX_VALUE),
                                                  .path = "/bin/app",
                                                  .build_id = "ab12",
                                                  .has_functions = below(&seed, 2),
                                                  .has_lines = below(&seed, 2)});
    for (size_t i = 0; i < LOCATIONS; i++)
        add_random_location(profile, &seed);
    for (size_t i = 0; i < SAMPLES; i++) {
        uint32_t stack[MAX_DEPTH];
        for (size_t depth = 0; depth < MAX_DEPTH; depth++)
            stack[depth] = below(&seed, profile->locations.count);
        struct label labels[] = {{.key = "thread", .text = any_word(&seed)},
                                 {.key = "size", .unit = "bytes", .number = below(&seed, 2)}};
        int64_t values[TYPES] = {below(&seed, MAX_VALUE), -(int64_t)below(&seed, MAX_VALUE)};
        profile_add_sample(profile, (struct sample){stack, labels, below(&seed, MAX_DEPTH + 1),
                                                    below(&seed, COUNT_OF(labels) + 1), values});
    }
    return profile;
}

static void assert_same_samples(const struct sample *a, const struct sample *b)
{
    cr_assert(a->depth == b->depth && a->label_count == b->label_count);
    cr_assert_arr_eq(a->locations, b->locations, a->depth * sizeof(*a->locations));
    cr_assert_arr_eq(a->values, b->values, TYPES * sizeof(*a->values));
    for (size_t i = 0; i < a->label_count; i++) {
        cr_assert_str_eq(a->labels[i].key, b->labels[i].key);
        cr_assert_str_eq(a->labels[i].unit, b->labels[i].unit);
        cr_assert_str_eq(a->labels[i].text, b->labels[i].text);
        cr_assert_eq(a->labels[i].number, b->labels[i].number);
    }
}

static void assert_same_types(const struct value_type *a, const struct value_type *b)
{
    cr_assert_str_eq(a->name, b->name);
    cr_assert_str_eq(a->unit, b->unit);
}

static void assert_same_mappings(const struct mapping *a, const struct mapping *b)
{
    cr_assert(a->start == b->start && a->limit == b->limit && a->file_offset == b->file_offset);
    cr_assert(a->has_functions == b->has_functions && a->has_lines == b->has_lines);
    cr_assert_str_eq(a->path, b->path);
    cr_assert_str_eq(a->build_id, b->build_id);
}

static void assert_same_functions(const struct function *a, const struct function *b)
{
    cr_assert_str_eq(a->name, b->name);
    cr_assert_str_eq(a->system_name, b->system_name);
    cr_assert_str_eq(a->file, b->file);
    cr_assert_eq(a->start_line, b->start_line);
}

static void assert_same_locations(const struct location *a, const struct location *b)
{
    cr_assert(a->address == b->address && a->mapping == b->mapping &&
              a->line_count == b->line_count);
    cr_assert_arr_eq(a->lines, b->lines, a->line_count * sizeof(*a->lines));
}

static void assert_same_texts(const char *const *a, const char *const *b)
{
    cr_assert_str_eq(*a, *b);
}

static void assert_same_headers(const struct profile *a, const struct profile *b)
{
    cr_assert(a->period == b->period && a->time_ns == b->time_ns &&
              a->duration_ns == b->duration_ns);
    assert_same_types(&a->period_type, &b->period_type);
    cr_assert_str_eq(a->default_type, b->default_type);
    cr_assert_str_eq(a->drop_frames, b->drop_frames);
    cr_assert_str_eq(a->keep_frames, b->keep_frames);
}

#define ASSERT_SAME_ITEMS(a, b, assert_same)           \
    do {                                               \
        cr_assert_eq((a).count, (b).count);            \
        for (size_t i = 0; i < (a).count; i++)         \
            assert_same(&(a).items[i], &(b).items[i]); \
    } while (0)

Test(profile, writing_then_reading_changes_nothing)
{
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        struct error error;
        size_t size;
        struct profile *written = random_profile(seed, MODULE_BYTES);
        void *bytes = profile_encode(written, &size, &error);
        struct profile *read = profile_read_bytes(bytes, size, &error);
        cr_assert_not_null(read, "%s", error.message);
        assert_same_headers(read, written);
        ASSERT_SAME_ITEMS(read->types, written->types, assert_same_types);
        ASSERT_SAME_ITEMS(read->mappings, written->mappings, assert_same_mappings);
        ASSERT_SAME_ITEMS(read->functions, written->functions, assert_same_functions);
        ASSERT_SAME_ITEMS(read->locations, written->locations, assert_same_locations);
        ASSERT_SAME_ITEMS(read->samples, written->samples, assert_same_samples);
        ASSERT_SAME_ITEMS(read->comments, written->comments, assert_same_texts);
        free(bytes);
        profile_free(written);
        profile_free(read);
    }
}

/* Parts repeat, so that samples meet their equals as well as strangers. */
Test(profile, merging_conserves_totals)
{
    enum { DISTINCT_PARTS = SEEDS / 3 };
    struct profile *sum = profile_new();
    int64_t expected[TYPES] = {0};
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        struct profile *part = random_profile(seed % DISTINCT_PARTS, seed * MODULE_BYTES);
        profile_merge(sum, part, 1);
        for (size_t type = 0; type < TYPES; type++) {
            ARRAY_EACH (sample, &part->samples)
                expected[type] += sample->values[type];
            cr_assert_eq(profile_total(sum, type), expected[type]);
        }
        profile_free(part);
    }
    profile_free(sum);
}

Test(profile, minus_itself_is_empty_wherever_it_was_loaded)
{
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        struct profile *profile = random_profile(seed, MODULE_BYTES);
        struct profile *moved = random_profile(seed, MAX_VALUE);
        struct view *view = view_new((struct view_shape){BY_LINE, 1, .keeps_labels = true});
        view_add(view, 0, profile, 0, 1);
        cr_assert_eq(view_magnitude(view, 0), profile_total(profile, 0));
        view_add(view, 0, moved, 0, -1);
        struct table table = table_build(view, (struct table_limits){0});
        cr_assert_eq(table.rows.count, 0);

        profile_merge(profile, moved, -1);
        cr_assert_eq(profile->samples.count, moved->samples.count);
        ARRAY_EACH (sample, &profile->samples)
            cr_assert(!sample->values[0] && !sample->values[1]);
        table_free(&table);
        view_free(view);
        profile_free(profile);
        profile_free(moved);
    }
}

Test(profile, sums_saturate_instead_of_wrapping)
{
    cr_assert_eq(value_add(INT64_MAX, 1), INT64_MAX);
    cr_assert_eq(value_add(INT64_MIN, 0), -INT64_MAX);
    cr_assert_eq(value_scale(INT64_MAX - 1, -1), 1 - INT64_MAX);
}

Test(profile, every_cut_is_refused_and_every_changed_byte_is_read_or_refused)
{
    struct error error;
    size_t packed_size, size;
    struct profile *profile = random_profile(1, MODULE_BYTES);
    void *packed = profile_encode(profile, &packed_size, &error);
    uint8_t plain[16 * KIB];
    struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
    cr_assert_eq(
        libdeflate_gzip_decompress(decompressor, packed, packed_size, plain, sizeof(plain), &size),
        LIBDEFLATE_SUCCESS);
    for (size_t cut = 0; cut < packed_size; cut++)
        cr_assert_null(profile_read_bytes(packed, cut, &error));

    unsigned seed = 0;
    for (size_t at = 0; at < size; at++) {
        cr_assert_null(profile_read_bytes(plain, at, &error));
        uint8_t original = plain[at];
        plain[at] = below(&seed, UINT8_MAX + 1);
        error.message[0] = '\0';
        struct profile *changed = profile_read_bytes(plain, size, &error);
        cr_assert(changed || error.message[0]);
        profile_free(changed);
        plain[at] = original;
    }
    libdeflate_free_decompressor(decompressor);
    free(packed);
    profile_free(profile);
}

Test(noise, predicts_the_spread_of_simulated_heap_sampling)
{
    enum { RUNS = 2000, BLOCKS = 1000, BLOCK_BYTES = 1000, PERIOD_BYTES = 4000 };
    struct profile *profile = profile_new();
    profile_add_type(profile, "inuse_objects", "count");
    profile_add_type(profile, "inuse_space", "bytes");
    profile->period_type.unit = "bytes";
    profile->period = PERIOD_BYTES;
    int64_t truth[] = {BLOCKS, BLOCKS * BLOCK_BYTES};
    struct noise_model model = noise_model_for(profile, 1);

    unsigned seed = 1;
    double chance = -expm1(-(double)BLOCK_BYTES / PERIOD_BYTES), squares = 0;
    for (size_t run = 0; run < RUNS; run++) {
        double miss = -(double)truth[1];
        for (size_t block = 0; block < BLOCKS; block++)
            miss += rand_r(&seed) < chance * RAND_MAX ? BLOCK_BYTES / chance : 0;
        squares += miss * miss;
    }
    cr_assert_float_eq(squares / RUNS / noise_variance(&model, &(struct sample){.values = truth}),
                       1, 0.1);
    profile_free(profile);
}
