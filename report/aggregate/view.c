#include "report/aggregate/view.h"

#include "base/numbers.h"
#include "base/sort.h"
#include "report/aggregate/noise.h"
#include "report/util/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef ARRAY(uint32_t) index_array;

/* The state of one view_add. A location's nodes are found when a sample first needs them. */
struct adder {
    struct view *view;
    const struct profile *profile;
    index_array location_nodes;
    size_t *first_nodes; /* For each location, its place in `location_nodes` plus one. */
    index_array key;
};

struct view *view_new(struct view_shape shape)
{
    struct view *view = checked_calloc(1, sizeof(*view));
    view->shape = shape;
    return view;
}

void view_free(struct view *view)
{
    free(view->nodes.items);
    free(view->traces.items);
    key_table_free(&view->node_names);
    key_table_free(&view->trace_keys);
    key_table_free(&view->strings);
    arena_free(&view->estimates);
    free(view);
}

static const char *intern_printable(struct view *view, const char *text)
{
    char *printable = text_printable(text);
    const char *interned = key_table_intern(&view->strings, printable);
    free(printable);
    return interned;
}

static char *name_of_unknown(const struct node *node, uint64_t address)
{
    const char *module = path_base_name(node->module);
    if (!*module)
        return address ? checked_format("0x%" PRIx64, address) : checked_strdup("<unknown>");
    return *module == '[' ? checked_strdup(module) : checked_format("[%s]", module);
}

static char *name_with_line(const struct node *node)
{
    if (!*node->file)
        return checked_strdup(node->function);
    if (!node->line)
        return checked_format("%s %s", node->function, node->file);
    return checked_format("%s %s:%" PRIu32, node->function, node->file, node->line);
}

static char *name_at(enum granularity granularity, struct node node, uint64_t address)
{
    if (granularity == BY_FUNCTION)
        return checked_strdup(node.function);
    if (granularity == BY_FILE)
        return *node.file     ? checked_strdup(node.file)
               : *node.module ? name_of_unknown(&node, address)
                              : checked_strdup(node.function);
    if (granularity == BY_FILE_AND_FUNCTION)
        node.line = 0;
    char *name = name_with_line(&node);
    if (granularity != BY_ADDRESS)
        return name;
    char *with_address = checked_format("%016" PRIx64 " %s", address, name);
    free(name);
    return with_address;
}

/* `line` is a place among the location's lines, or 0 if it has none. */
static uint32_t add_node(struct adder *adder, const struct location *location, uint32_t line)
{
    struct view *view = adder->view;
    struct node node = {.function = "", .file = "", .module = ""};
    if (location->mapping != NO_INDEX) {
        const struct mapping *mapping = &adder->profile->mappings.items[location->mapping];
        node.module = mapping->path;
        node.module_offset = location->address - mapping->start + mapping->file_offset;
    }
    if (location->line_count) {
        const struct function *function =
            &adder->profile->functions.items[location->lines[line].function];
        node.function = function->name;
        node.file = function->file;
        node.line = location->lines[line].number;
    }
    char *unknown = *node.function ? NULL : name_of_unknown(&node, location->address);
    if (unknown)
        node.function = unknown;

    char *name = name_at(view->shape.granularity, node, location->address);
    uint32_t index = key_table_add(&view->node_names, name, strlen(name));
    if (index == view->nodes.count) {
        node.name = intern_printable(view, name);
        node.function = intern_printable(view, node.function);
        node.file = intern_printable(view, node.file);
        node.module = intern_printable(view, node.module);
        ARRAY_PUSH(&view->nodes, node);
    }
    bool inlined = line + 1 < location->line_count;
    view->nodes.items[index].seen_inlined |= inlined;
    view->nodes.items[index].seen_called |= !inlined;
    free(name);
    free(unknown);
    return index;
}

static void push_nodes(struct adder *adder, uint32_t index)
{
    const struct location *location = &adder->profile->locations.items[index];
    size_t count = size_max(location->line_count, 1);
    if (!adder->first_nodes[index]) {
        adder->first_nodes[index] = adder->location_nodes.count + 1;
        for (uint32_t line = 0; line < count; line++)
            ARRAY_PUSH(&adder->location_nodes, add_node(adder, location, line));
    }
    for (size_t i = 0; i < count; i++)
        ARRAY_PUSH(&adder->key, adder->location_nodes.items[adder->first_nodes[index] - 1 + i]);
}

/* Returns the text's number in the view's strings. */
static uint32_t intern_labels(struct view *view, const struct sample *sample)
{
    if (!view->shape.keeps_labels || !sample->label_count)
        return key_table_add(&view->strings, "", 0);
    ARRAY(char) text = {0};
    for (const struct label *label = sample->labels; label < sample->labels + sample->label_count;
         label++) {
        struct short_text number = quantity_text(label->number, unit_find(label->unit), NULL);
        char *line =
            checked_format("%s: %s\n", intern_printable(view, label->key),
                           *label->text ? intern_printable(view, label->text) : number.text);
        for (const char *letter = line; *letter; letter++)
            ARRAY_PUSH(&text, *letter);
        free(line);
    }
    uint32_t index = key_table_add(&view->strings, text.items, text.count);
    free(text.items);
    return index;
}

static struct trace *trace_for(struct adder *adder, const struct sample *sample)
{
    struct view *view = adder->view;
    adder->key.count = 0;
    for (size_t i = 0; i < sample->depth; i++)
        push_nodes(adder, sample->locations[i]);
    uint32_t labels = intern_labels(view, sample);
    ARRAY_PUSH(&adder->key, labels);

    uint32_t index =
        key_table_add(&view->trace_keys, adder->key.items, adder->key.count * sizeof(uint32_t));
    if (index == view->traces.count) {
        struct trace trace = {
            .nodes = view->trace_keys.keys.items[index].bytes,
            .depth = adder->key.count - 1,
            .labels = view->strings.keys.items[labels].bytes,
            .columns = arena_allocate(&view->estimates,
                                      view->shape.column_count * sizeof(struct estimate)),
        };
        ARRAY_PUSH(&view->traces, trace);
    }
    return &view->traces.items[index];
}

void view_add(struct view *view, size_t column, const struct profile *profile, uint32_t type,
              double factor)
{
    struct adder adder = {
        .view = view,
        .profile = profile,
        .first_nodes = checked_calloc(profile->locations.count, sizeof(size_t)),
    };
    struct noise_model noise = noise_model_for(profile, type);
    ARRAY_EACH (sample, &profile->samples) {
        struct estimate estimate = {value_scale(sample->values[type], factor),
                                    noise_variance(&noise, sample) * factor * factor};
        if (estimate.value)
            estimate_add(&trace_for(&adder, sample)->columns[column], estimate);
    }
    free(adder.location_nodes.items);
    free(adder.first_nodes);
    free(adder.key.items);
}

static int compare_traces(const void *left, const void *right, void *column)
{
    int64_t a = llabs(((const struct trace *)left)->columns[*(size_t *)column].value);
    int64_t b = llabs(((const struct trace *)right)->columns[*(size_t *)column].value);
    return COMPARE(b, a);
}

void view_sort_traces(struct view *view, size_t column)
{
    if (view->traces.count)
        qsort_r(view->traces.items, view->traces.count, sizeof(struct trace), compare_traces,
                &column);
}

int64_t view_magnitude(const struct view *view, size_t column)
{
    int64_t sum = 0;
    ARRAY_EACH (trace, &view->traces)
        sum = value_add(sum, llabs(trace->columns[column].value));
    return sum;
}

const char *node_inline_note(const struct node *node)
{
    if (!node->seen_inlined)
        return "";
    return node->seen_called ? " (partial-inline)" : " (inline)";
}
