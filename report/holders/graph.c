#include "report/holders/graph.h"

#include "base/compiler.h"
#include "base/numbers.h"
#include "profile/pprof_fields.h"
#include "report/holders/claims.h"
#include "report/holders/labels.h"
#include "report/holders/roots.h"

#include <stdlib.h>
#include <string.h>

#define MAX_BLOCK_BYTES (UINT64_C(1) << 48)
enum { BUFFER_BYTES = 1 << 18, MAX_TEXT_BYTES = 1 << 16, NUMBER_BITS = 64 };

struct reader {
    struct graph_source source;
    bool is_damaged;
    uint8_t *buffer;
    const uint8_t *next, *end;

    struct holders *holders;
    struct modules modules;
    struct routes routes;
    struct blocks blocks;
    struct claims claims;
    ARRAY(struct graph_root) roots;
    ARRAY(const struct dynamic_class *) classes;
    const char **site_labels; /* By stack ID */
    struct key_table strings, class_records;
    /* Whose pointers are being read: one of the two is NO_INDEX. */
    uint32_t root, block;
    uint32_t latest_block;
};

/* Fields. After any damage they are all 0 or empty. */

static bool refill(struct reader *reader)
{
    ssize_t bytes = reader->source.read(reader->source.context, reader->buffer, BUFFER_BYTES);
    reader->is_damaged |= bytes <= 0;
    reader->next = reader->buffer;
    reader->end = reader->buffer + (bytes > 0 ? bytes : 0);
    return bytes > 0;
}

static inline uint8_t next_byte(struct reader *reader)
{
    return reader->next < reader->end || refill(reader) ? *reader->next++ : 0;
}

NOINLINE static uint64_t next_long_number(struct reader *reader)
{
    uint64_t number = 0, byte = VARINT_MORE;
    for (unsigned shift = 0; byte & VARINT_MORE && shift < NUMBER_BITS; shift += VARINT_BITS) {
        byte = next_byte(reader);
        number |= (byte & (VARINT_MORE - 1)) << shift;
    }
    return number;
}

/* Most take one byte or two. No branch between those, since the CPU could not predict it. */
ALWAYS_INLINE uint64_t next_number(struct reader *reader)
{
    const uint8_t *next = reader->next;
    if (UNLIKELY(reader->end - next < 2 || next[0] & next[1] & VARINT_MORE))
        return next_long_number(reader);
    uint64_t has_second = next[0] >> VARINT_BITS;
    reader->next += 1 + has_second;
    return (next[0] & (VARINT_MORE - 1)) | (next[1] * has_second) << VARINT_BITS;
}

static inline uint64_t next_below(struct reader *reader, uint64_t limit)
{
    uint64_t number = next_number(reader);
    reader->is_damaged |= number >= limit;
    return reader->is_damaged ? 0 : number;
}

/* Frees the text, which may be NULL, and returns a copy that lasts as long as the reader. */
static const char *keep(struct reader *reader, char *text)
{
    const char *kept = text ? key_table_intern(&reader->strings, text) : NULL;
    free(text);
    return kept;
}

static const char *next_text(struct reader *reader)
{
    size_t bytes = next_below(reader, MAX_TEXT_BYTES);
    char *text = checked_calloc(bytes + 1, 1);
    for (size_t i = 0; i < bytes; i++)
        text[i] = (char)next_byte(reader);
    return keep(reader, text);
}

/* Records */

static void read_process(struct reader *reader)
{
    struct holders *holders = reader->holders;
    holders->process_id = (int64_t)next_below(reader, INT32_MAX);
    holders->time_ns = (int64_t)next_below(reader, INT64_MAX);
    blocks_init(&reader->blocks, next_below(reader, NO_INDEX));
    holders->command = checked_strdup(next_text(reader));
    /* A server that has changed its title pads it. */
    for (char *end = strchr(holders->command, '\0'); end > holders->command && end[-1] == ' ';)
        *--end = '\0';
    holders->reason = checked_strdup(next_text(reader));
}

static void read_module(struct reader *reader)
{
    struct process_module module = {.identity.is_program = next_number(reader)};
    module.bias = next_number(reader);
    module.start = next_number(reader);
    module.end = next_number(reader);
    module.identity.path = next_text(reader);
    module.identity.build_id = next_text(reader);
    modules_add(&reader->modules, module);
}

static void read_thread(struct reader *reader)
{
    uint64_t pointer = next_number(reader);
    ARRAY_PUSH(&reader->modules.thread_pointers, pointer);
}

static void read_root(struct reader *reader)
{
    struct graph_root root = {.kind = next_below(reader, HOLDERS_ROOT_KINDS)};
    root.start = next_number(reader);
    root.frame.pc = next_number(reader);
    root.frame.sp = next_number(reader);
    root.frame.cfa = next_number(reader);
    root.frame.frame_pointer = next_number(reader);
    root.name = next_text(reader);
    ARRAY_PUSH(&reader->roots, root);
}

static void read_class(struct reader *reader)
{
    struct dynamic_class class = {.vtable = next_number(reader)};
    char *name = label_demangled_class(next_text(reader));
    class.header_bytes = label_unwrap_class(name);
    class.name = keep(reader, name);
    const void *kept = key_table_intern_bytes(&reader->class_records, &class, sizeof class);
    ARRAY_PUSH(&reader->classes, kept);
}

static void read_site(struct reader *reader)
{
    uint64_t addresses[HOLDERS_MAX_SITE_FRAMES];
    uint64_t stack = next_below(reader, HOLDERS_SITE_LIMIT);
    size_t count = next_below(reader, HOLDERS_MAX_SITE_FRAMES + 1);
    for (size_t i = 0; i < count; i++)
        addresses[i] = next_number(reader);
    const char *function = next_text(reader), *file = next_text(reader);
    uint64_t line = next_number(reader);
    reader->site_labels[stack] =
        keep(reader, *function ? label_of_python_site(function, file, line)
                               : label_of_site(&reader->modules, addresses, count));
}

static void read_from_root(struct reader *reader)
{
    reader->root = next_below(reader, reader->roots.count);
    reader->block = NO_INDEX;
}

static void read_from_block(struct reader *reader)
{
    if (reader->root != NO_INDEX)
        claims_settle_frames(&reader->claims);
    reader->root = NO_INDEX;
    reader->block = reader->latest_block += next_number(reader);
    reader->is_damaged |= reader->block >= reader->blocks.count;
}

static struct pointer_place place_at(struct reader *reader, uint64_t offset)
{
    step_id step = reader->root == NO_INDEX
                       ? NO_INDEX
                       : roots_step(&reader->routes, &reader->roots.items[reader->root], offset);
    return (struct pointer_place){reader->block, step, offset};
}

static bool is_in_frame(const struct reader *reader)
{
    return reader->root != NO_INDEX &&
           (reader->roots.items[reader->root].kind == HOLDERS_ROOT_FRAME ||
            reader->roots.items[reader->root].kind == HOLDERS_ROOT_FRAME_REGISTERS);
}

static void read_first(struct reader *reader)
{
    uint64_t offset = next_number(reader);
    struct block_facts facts = {.pointer_offset = next_below(reader, MAX_BLOCK_BYTES)};
    facts.bytes = next_below(reader, MAX_BLOCK_BYTES);
    facts.class = reader->classes.items[next_below(reader, reader->classes.count)];
    facts.site_label = reader->site_labels[next_below(reader, HOLDERS_SITE_LIMIT)];
    reader->is_damaged |=
        reader->root == reader->block || reader->blocks.count == reader->blocks.limit;
    if (!reader->is_damaged)
        (is_in_frame(reader) ? claims_add_first_in_frame : claims_add_first)(
            &reader->claims, place_at(reader, offset), reader->blocks.count++, &facts);
}

static void read_further(struct reader *reader)
{
    uint64_t offset = next_number(reader), index = next_below(reader, reader->blocks.count);
    reader->is_damaged |= reader->root == reader->block;
    if (reader->is_damaged)
        return;
    if (is_in_frame(reader))
        claims_add_further_in_frame(&reader->claims, place_at(reader, offset), index);
    /* The rest of a thread only borrows what something else holds. */
    else if (reader->root == NO_INDEX ||
             reader->roots.items[reader->root].kind == HOLDERS_ROOT_DATA ||
             reader->roots.items[reader->root].kind == HOLDERS_ROOT_NAMED)
        claims_add_further(&reader->claims, place_at(reader, offset), index);
}

static bool read_records(struct reader *reader, struct error *error)
{
    static void (*const readers[])(struct reader *) = {
        [HOLDERS_MODULE] = read_module,
        [HOLDERS_THREAD] = read_thread,
        [HOLDERS_ROOT] = read_root,
        [HOLDERS_CLASS] = read_class,
        [HOLDERS_SITE] = read_site,
        [HOLDERS_FROM_ROOT] = read_from_root,
        [HOLDERS_FROM_BLOCK] = read_from_block,
        [HOLDERS_FIRST] = read_first,
        [HOLDERS_FURTHER] = read_further,
    };
    for (const char *letter = HOLDERS_MAGIC; *letter; letter++) {
        if (next_byte(reader) != (uint8_t)*letter)
            return FAIL(error, "this is no holders graph, or another version of hprof wrote it");
    }
    reader->is_damaged |= next_number(reader) != HOLDERS_PROCESS;
    read_process(reader);
    for (uint64_t kind; (kind = next_below(reader, HOLDERS_FURTHER + 1)) != HOLDERS_END;) {
        reader->is_damaged |= !readers[kind];
        if (readers[kind])
            readers[kind](reader);
    }
    return !reader->is_damaged || FAIL(error, "the holders graph is damaged or cut short");
}

bool holders_read(struct holders *holders, struct graph_source source,
                  const struct symbolizer_options *options, struct error *error)
{
    *holders = (struct holders){0};
    paths_init(&holders->paths);
    struct reader reader = {
        .source = source,
        .buffer = checked_calloc(BUFFER_BYTES, 1),
        .holders = holders,
        .routes = {.modules = &reader.modules, .paths = &holders->paths},
        .claims = {.blocks = &reader.blocks, .routes = &reader.routes},
        .site_labels = checked_calloc(HOLDERS_SITE_LIMIT, sizeof(const char *)),
        .root = NO_INDEX,
        .block = NO_INDEX,
    };
    modules_init(&reader.modules, options);
    ARRAY_PUSH(&reader.classes, NULL);
    bool is_read = read_records(&reader, error);
    if (is_read) {
        claims_settle(&reader.claims);
        blocks_add_up(&reader.blocks, &reader.routes);
    }
    claims_free(&reader.claims);
    blocks_free(&reader.blocks);
    routes_free(&reader.routes);
    modules_free(&reader.modules);
    key_table_free(&reader.strings);
    key_table_free(&reader.class_records);
    free(reader.roots.items);
    free(reader.classes.items);
    free(reader.site_labels);
    free(reader.buffer);
    return is_read;
}

void holders_free(struct holders *holders)
{
    paths_free(&holders->paths);
    free(holders->command);
    free(holders->reason);
}
