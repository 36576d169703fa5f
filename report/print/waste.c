/* --waste: for each line that allocates, what its blocks tell of needless work. */
#include "base/compiler.h"
#include "base/sort.h"
#include "report/aggregate/noise.h"
#include "report/print/print.h"
#include "report/util/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    DEFAULT_SITE_COUNT = 20,
    /* For the ranking: what costs about as much as allocating and freeing one block. */
    COPIED_BYTES_PER_BLOCK = 256,
    UNTOUCHED_BYTES_PER_BLOCK = 64 * 1024,
    /* A kind of waste gets its advice once a shown site has this share of it, inverted. */
    NOTABLE_SHARE = 4,
    ROUGH_SHARE = 3,
};

enum { BLOCKS, BYTES, TEMPORARY, FREED, REGROWN, COPIED, UNTOUCHED, WASTE_COLUMNS };

static const char *const column_types[WASTE_COLUMNS] = {
    "alloc_objects",   "alloc_space",   "temporary_objects", "freed_objects",
    "regrown_objects", "regrown_space", "untouched_space",
};

struct lifetime {
    int64_t median_ns, long_ns, blocks;
};

struct site {
    const char *name;
    int64_t values[WASTE_COLUMNS];
    double variance; /* Of the blocks. */
    int64_t min_size, max_size;
    ARRAY(struct lifetime) lifetimes; /* One for each stack. */
};

struct sites {
    ARRAY(struct site) all;
    struct key_table names;
};

static char *site_name(const struct profile *profile, const struct sample *sample)
{
    if (!sample->depth)
        return checked_strdup("[no frame]");
    const struct location *location = &profile->locations.items[sample->locations[0]];
    if (!location->line_count)
        return checked_format("0x%" PRIx64, location->address);
    const struct function *function = &profile->functions.items[location->lines->function];
    return location->lines->number
               ? checked_format("%s %s:%u", function->name, path_base_name(function->file),
                                location->lines->number)
               : checked_strdup(function->name);
}

static struct site *site_of(struct sites *sites, const struct profile *profile,
                            const struct sample *sample)
{
    char *name = site_name(profile, sample);
    uint32_t index = key_table_add(&sites->names, name, strlen(name));
    if (index == sites->all.count)
        ARRAY_PUSH(&sites->all, (struct site){.name = key_table_intern(&sites->names, name),
                                              .min_size = INT64_MAX});
    free(name);
    return &sites->all.items[index];
}

static int64_t label_number(const struct sample *sample, const char *key, int64_t otherwise)
{
    const struct label *label = sample_find_label(sample, key);
    return label && !*label->text ? label->number : otherwise;
}

static void collect(struct sites *sites, const struct profile *profile, const uint32_t *types)
{
    struct noise_model noise = noise_model_for(profile, types[BLOCKS]);
    bool is_sampled = noise_sample_weight(profile, types[BLOCKS]) > 0;
    ARRAY_EACH (sample, &profile->samples) {
        struct site *site = site_of(sites, profile, sample);
        for (size_t column = 0; column < WASTE_COLUMNS; column++)
            site->values[column] = value_add(site->values[column], sample->values[types[column]]);
        site->variance += is_sampled ? noise_variance(&noise, sample) : 0;
        if (sample->values[types[FREED]] > 0)
            ARRAY_PUSH(&site->lifetimes, (struct lifetime){label_number(sample, "lifetime", 0),
                                                           label_number(sample, "long_lifetime", 0),
                                                           sample->values[types[FREED]]});
        int64_t min_size = label_number(sample, "min_size", INT64_MAX);
        int64_t max_size = label_number(sample, "max_size", 0);
        site->min_size = min_size < site->min_size ? min_size : site->min_size;
        site->max_size = max_size > site->max_size ? max_size : site->max_size;
    }
}

/* In blocks. A block that realloc has grown may count as temporary too, but can be saved only once.
 */
static int64_t saving(const struct site *site)
{
    const int64_t *values = site->values;
    int64_t blocks = values[TEMPORARY] > values[REGROWN] ? values[TEMPORARY] : values[REGROWN];
    return value_add(blocks, values[COPIED] / COPIED_BYTES_PER_BLOCK +
                                 values[UNTOUCHED] / UNTOUCHED_BYTES_PER_BLOCK);
}

static int compare_sites(const void *first, const void *second)
{
    const struct site *a = first, *b = second;
    return COMPARE(saving(b), saving(a))                      ?:
           COMPARE(b->values[BLOCKS], a->values[BLOCKS]) ?: strcmp(a->name, b->name);
}

static int compare_lifetimes(const void *first, const void *second)
{
    const struct lifetime *a = first, *b = second;
    return COMPARE(a->median_ns, b->median_ns);
}

/* Those of the stack that has the site's median block. */
static struct short_text lifetime_text(struct site *site, bool is_long)
{
    struct short_text text = {"-"};
    int64_t seen = 0;
    if (site->lifetimes.count)
        qsort(site->lifetimes.items, site->lifetimes.count, sizeof(struct lifetime),
              compare_lifetimes);
    ARRAY_EACH (lifetime, &site->lifetimes) {
        seen = value_add(seen, lifetime->blocks);
        if (seen <= site->values[FREED] / 2)
            continue;
        int64_t ns = is_long ? lifetime->long_ns : lifetime->median_ns;
        snprintf(text.text, sizeof(text.text), "<%.32s",
                 quantity_text(ns, unit_find("ns"), NULL).text);
        break;
    }
    return text;
}

static struct short_text bytes_text(const struct report *report, int64_t bytes)
{
    return bytes ? quantity_text(bytes, unit_find("bytes"), report->options->unit)
                 : (struct short_text){"-"};
}

static struct short_text sizes_text(const struct report *report, const struct site *site)
{
    /* Blocks that are all still live tell only their mean. */
    if (site->min_size == INT64_MAX)
        return bytes_text(
            report, site->values[BLOCKS] > 0 ? site->values[BYTES] / site->values[BLOCKS] : 0);
    if (site->min_size >= site->max_size)
        return bytes_text(report, site->max_size);
    struct short_text text;
    snprintf(text.text, sizeof(text.text), "%.24s..%.24s",
             quantity_text(site->min_size, unit_find("bytes"), report->options->unit).text,
             bytes_text(report, site->max_size).text);
    return text;
}

#define ROW_FORMAT "%11s %9s %8s %8s %16s %8s %9s %9s  "

static void print_site(FILE *out, const struct report *report, struct site *site)
{
    const int64_t *values = site->values;
    bool is_rough = noise_margin(site->variance) > values[BLOCKS] / ROUGH_SHARE;
    char *blocks = checked_format("%s%" PRId64, is_rough ? "~" : "", values[BLOCKS]);
    fprintf(out, ROW_FORMAT, blocks,
            values[TEMPORARY] ? percent_text(values[TEMPORARY], values[BLOCKS]).text : "-",
            lifetime_text(site, false).text, lifetime_text(site, true).text,
            sizes_text(report, site).text,
            values[REGROWN] ? percent_text(values[REGROWN], values[BLOCKS]).text : "-",
            bytes_text(report, values[COPIED]).text, bytes_text(report, values[UNTOUCHED]).text);
    text_print(out, site->name);
    fputc('\n', out);
    free(blocks);
}

static void print_advice(FILE *out, const struct site *sites, size_t count)
{
    static const struct {
        size_t column;
        const char *text;
    } advice[] = {
        {TEMPORARY, "temporary: freed before the thread allocated again; reuse one buffer, or use "
                    "the stack."},
        {REGROWN, "regrown: took the place of a smaller block; reserve the final size at once."},
        {UNTOUCHED, "untouched: large blocks that were mostly never used; ask for less."},
    };
    for (size_t i = 0; i < COUNT_OF(advice); i++) {
        bool is_notable = false;
        for (const struct site *site = sites; site < sites + count; site++)
            is_notable |= site->values[advice[i].column] > site->values[BLOCKS] / NOTABLE_SHARE;
        if (is_notable)
            fprintf(out, "%s\n", advice[i].text);
    }
}

static void print_totals(FILE *out, const struct report *report, const struct profile *profile,
                         const uint32_t *types)
{
    int64_t blocks = profile_total(profile, types[BLOCKS]);
    int64_t temporary = profile_total(profile, types[TEMPORARY]);
    bool is_sampled = noise_sample_weight(profile, types[BLOCKS]) > 0;
    fprintf(out,
            "Waste%s: %" PRId64 " temporary blocks (%s), %s copied by regrowth, %s untouched\n",
            is_sampled ? " (estimates)" : "", temporary, percent_text(temporary, blocks).text,
            quantity_text(profile_total(profile, types[COPIED]), unit_find("bytes"),
                          report->options->unit)
                .text,
            quantity_text(profile_total(profile, types[UNTOUCHED]), unit_find("bytes"),
                          report->options->unit)
                .text);
    uint32_t strict = profile_find_type(profile, "strict_temporary_objects");
    if (strict != NO_INDEX && temporary)
        fprintf(out,
                "Strictly temporary: %" PRId64 ", with no other free in between, as heaptrack "
                "counts\n",
                profile_total(profile, strict));
    fprintf(out, "Showing sites by what a fix would save%s\n",
            is_sampled ? "; ~ marks few samples, which HEAP_PROFILE_SAMPLE_INTERVAL=4k mends" : "");
}

bool print_waste(FILE *out, const struct report *report, struct error *error)
{
    const struct source *source = report->subjects.items[0].now.source;
    uint32_t types[WASTE_COLUMNS];
    for (size_t column = 0; column < WASTE_COLUMNS; column++)
        if ((types[column] = profile_find_type(source->profile, column_types[column])) == NO_INDEX)
            return FAIL(error,
                        "%s: has no sample type %s; --waste needs a heap dump of this "
                        "version of hprof",
                        source->path, column_types[column]);
    struct sites sites = {0};
    collect(&sites, source->profile, types);
    if (sites.all.count)
        qsort(sites.all.items, sites.all.count, sizeof(struct site), compare_sites);
    size_t count = 0, most = table_limits_from(report->options, DEFAULT_SITE_COUNT).row_count;
    while (count < sites.all.count &&
           (saving(&sites.all.items[count]) > 0 || sites.all.items[count].values[BLOCKS] > 0))
        count++;
    size_t shown = most && most < count ? most : count;

    print_heading(out, report->subjects.items);
    print_totals(out, report, source->profile, types);
    fprintf(out, ROW_FORMAT "site\n", "blocks", "temporary", "lifetime", "(99%)", "sizes",
            "regrown", "copied", "untouched");
    for (size_t i = 0; i < shown; i++)
        print_site(out, report, &sites.all.items[i]);
    if (shown < count)
        fprintf(out, "%zu more sites; --nodecount=0 shows all.\n", count - shown);
    print_advice(out, sites.all.items, shown);
    ARRAY_EACH (site, &sites.all)
        free(site->lifetimes.items);
    free(sites.all.items);
    key_table_free(&sites.names);
    return true;
}
