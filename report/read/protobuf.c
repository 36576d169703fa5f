/* Reads pprof's protobuf. Its entries refer to each other and come in any order, so the message is
 * walked once for each level: strings, what names them, locations, samples. */
#include "base/compiler.h"
#include "profile/pprof_fields.h"
#include "report/read/formats.h"

#include <inttypes.h>
#include <libdeflate.h>
#include <stdlib.h>
#include <string.h>

enum { FLAT_FIELD_COUNT = MAPPING_HAS_INLINES + 1 };

struct field {
    uint64_t number;
    unsigned wire_type;
    uint64_t value;
    struct bytes content; /* Of WIRE_BYTES, or the encoded value of WIRE_VARINT. */
};

/* From the file's IDs to the profile's indexes. */
struct id_map {
    const char *noun;
    struct key_table ids;
    ARRAY(uint32_t) indexes;
};

typedef ARRAY(uint64_t) number_array;

/* The first failure sticks and ends every loop, so that a step need not check the one before. */
struct reader {
    struct profile *profile;
    struct error *error;
    bool failed;
    size_t expanded_bytes;
    ARRAY(const char *) strings;
    struct id_map mappings, functions, locations;
    ARRAY(uint64_t) mapping_starts; /* As the file has them, in the order of `mappings`. */

    number_array location_ids, values;
    ARRAY(uint32_t) stack;
    ARRAY(struct label) labels;
    ARRAY(struct line) lines;
};

#define REJECT(reader, failure) ((reader)->failed = (reader)->failed || !(failure))
#define REJECT_DAMAGED(reader, ...) \
    REJECT(reader, FAIL((reader)->error, "the profile is cut short or damaged: " __VA_ARGS__))

static bool take_varint(struct bytes *input, uint64_t *value)
{
    *value = 0;
    for (unsigned shift = 0; input->size && shift < 64; shift += VARINT_BITS) {
        uint8_t byte = *input->start;
        *input = bytes_after(*input, 1);
        *value |= (uint64_t)(byte & ~VARINT_MORE) << shift;
        if (!(byte & VARINT_MORE))
            return true;
    }
    return false;
}

static bool take_field(struct bytes *input, struct field *field)
{
    uint64_t tag, size;
    if (!take_varint(input, &tag))
        return false;
    *field = (struct field){tag >> WIRE_TYPE_BITS, tag % (1 << WIRE_TYPE_BITS), 0, *input};
    switch (field->wire_type) {
    case WIRE_VARINT:
        if (!take_varint(input, &field->value))
            return false;
        field->content.size -= input->size;
        return true;
    case WIRE_BYTES:
        if (!take_varint(input, &size))
            return false;
        break;
    case WIRE_FIXED64:
        size = sizeof(uint64_t);
        break;
    case WIRE_FIXED32:
        size = sizeof(uint32_t);
        break;
    default:
        return false;
    }
    if (size > input->size)
        return false;
    field->content = (struct bytes){input->start, size};
    *input = bytes_after(*input, size);
    return true;
}

static bool next_field(struct reader *reader, struct bytes *message, struct field *field)
{
    if (reader->failed || !message->size)
        return false;
    if (take_field(message, field) && field->number)
        return true;
    REJECT_DAMAGED(reader, "a protobuf field is incomplete");
    return false;
}

/* The numbers of a message, by field. */
struct flat_message {
    uint64_t at[FLAT_FIELD_COUNT];
};

static struct flat_message read_flat(struct reader *reader, struct bytes message)
{
    struct flat_message flat = {0};
    for (struct field field; next_field(reader, &message, &field);)
        if (field.number < FLAT_FIELD_COUNT)
            flat.at[field.number] = field.value;
    return flat;
}

/* Takes a repeated number, packed or not. Stops one past the most that the caller accepts. */
static void read_numbers(struct reader *reader, struct bytes content, number_array *numbers,
                         size_t most)
{
    for (uint64_t value; content.size && numbers->count <= most && !reader->failed;) {
        if (!take_varint(&content, &value))
            REJECT_DAMAGED(reader, "a number is incomplete");
        ARRAY_PUSH(numbers, value);
    }
}

static void count_expansion(struct reader *reader, size_t bytes)
{
    reader->expanded_bytes += bytes;
    if (reader->expanded_bytes > READ_MAX_EXPANDED_BYTES)
        REJECT(reader, FAIL(reader->error, "its names and stacks expand past the limit of %zu GiB",
                            READ_MAX_EXPANDED_BYTES / GIB));
}

static const char *string_at(struct reader *reader, uint64_t index)
{
    if (index >= reader->strings.count) {
        REJECT_DAMAGED(reader, "string %" PRIu64 " is missing", index);
        return "";
    }
    count_expansion(reader, strlen(reader->strings.items[index]));
    return reader->strings.items[index];
}

static void id_define(struct reader *reader, struct id_map *map, uint64_t id, uint32_t index)
{
    if (!id || key_table_add(&map->ids, &id, sizeof(id)) != map->indexes.count)
        REJECT_DAMAGED(reader, "%s ID %" PRIu64 " is zero or used twice", map->noun, id);
    ARRAY_PUSH(&map->indexes, index);
}

/* Returns the ID's place in the map. */
static bool id_find(struct reader *reader, struct id_map *map, uint64_t id, uint32_t *place)
{
    *place = key_table_find(&map->ids, &id, sizeof(id));
    if (*place == NO_INDEX)
        REJECT_DAMAGED(reader, "%s %" PRIu64 " is missing", map->noun, id);
    return !reader->failed;
}

static void id_map_free(struct id_map *map)
{
    key_table_free(&map->ids);
    free(map->indexes.items);
}

static void read_strings(struct reader *reader, struct bytes message)
{
    size_t counts[PROFILE_DEFAULT_TYPE + 1] = {0};
    for (struct field field; next_field(reader, &message, &field);) {
        if (field.number < COUNT_OF(counts) && ++counts[field.number] > READ_MAX_ENTRIES)
            REJECT(reader, FAIL_TOO_MANY(reader->error));
        if (field.number <= PROFILE_STRING && field.wire_type != WIRE_BYTES)
            REJECT_DAMAGED(reader, "field %" PRIu64 " has the wrong type", field.number);
        if (field.number == PROFILE_STRING) {
            size_t length = strnlen((const char *)field.content.start, field.content.size);
            ARRAY_PUSH(&reader->strings, key_table_intern_bytes(&reader->profile->strings,
                                                                field.content.start, length));
        }
    }
    if (!reader->strings.count || *reader->strings.items[0])
        REJECT_DAMAGED(reader, "it has no string table");
}

static struct value_type read_value_type(struct reader *reader, struct bytes message)
{
    struct flat_message flat = read_flat(reader, message);
    return (struct value_type){string_at(reader, flat.at[TYPE_NAME]),
                               string_at(reader, flat.at[TYPE_UNIT])};
}

static void read_sample_type(struct reader *reader, struct bytes message)
{
    struct value_type type = read_value_type(reader, message);
    if (reader->profile->types.count == READ_MAX_TYPES)
        REJECT(reader,
               FAIL(reader->error, "has more than the limit of %d sample types", READ_MAX_TYPES));
    /* Types are told apart by name, which pprof does not demand. */
    bool taken = profile_find_type(reader->profile, type.name) != NO_INDEX;
    char *name = taken ? checked_format("%s_%zu", type.name, reader->profile->types.count)
                       : checked_strdup(type.name);
    if (profile_find_type(reader->profile, name) != NO_INDEX)
        REJECT_DAMAGED(reader, "several sample types are named %s", name);
    profile_add_type(reader->profile, name, type.unit);
    free(name);
}

static void read_mapping(struct reader *reader, struct bytes message)
{
    struct flat_message flat = read_flat(reader, message);
    struct mapping mapping = {
        .start = flat.at[MAPPING_START],
        .limit = flat.at[MAPPING_LIMIT],
        .file_offset = flat.at[MAPPING_OFFSET],
        .path = string_at(reader, flat.at[MAPPING_PATH]),
        .build_id = string_at(reader, flat.at[MAPPING_BUILD_ID]),
        .has_functions = flat.at[MAPPING_HAS_FUNCTIONS],
        .has_lines = flat.at[MAPPING_HAS_LINES] || flat.at[MAPPING_HAS_INLINES],
    };
    id_define(reader, &reader->mappings, flat.at[MAPPING_ID],
              profile_add_mapping(reader->profile, mapping));
    ARRAY_PUSH(&reader->mapping_starts, mapping.start);
}

static void read_function(struct reader *reader, struct bytes message)
{
    struct flat_message flat = read_flat(reader, message);
    struct function function = {
        .name = string_at(reader, flat.at[FUNCTION_NAME]),
        .system_name = string_at(reader, flat.at[FUNCTION_SYSTEM_NAME]),
        .file = string_at(reader, flat.at[FUNCTION_FILE]),
        .start_line = (int64_t)flat.at[FUNCTION_START_LINE],
    };
    id_define(reader, &reader->functions, flat.at[FUNCTION_ID],
              profile_add_function(reader->profile, function));
}

static void read_comments(struct reader *reader, struct bytes content)
{
    struct profile *profile = reader->profile;
    reader->values.count = 0;
    read_numbers(reader, content, &reader->values, READ_MAX_ENTRIES);
    if (profile->comments.count + reader->values.count > READ_MAX_ENTRIES)
        REJECT(reader, FAIL_TOO_MANY(reader->error));
    for (size_t i = 0; i < reader->values.count && !reader->failed; i++)
        ARRAY_PUSH(&profile->comments, string_at(reader, reader->values.items[i]));
}

static void read_header_field(struct reader *reader, const struct field *field)
{
    struct profile *profile = reader->profile;
    switch (field->number) {
    case PROFILE_SAMPLE_TYPE:
        read_sample_type(reader, field->content);
        break;
    case PROFILE_MAPPING:
        read_mapping(reader, field->content);
        break;
    case PROFILE_FUNCTION:
        read_function(reader, field->content);
        break;
    case PROFILE_DROP_FRAMES:
        profile->drop_frames = string_at(reader, field->value);
        break;
    case PROFILE_KEEP_FRAMES:
        profile->keep_frames = string_at(reader, field->value);
        break;
    case PROFILE_TIME:
        profile->time_ns = (int64_t)field->value;
        break;
    case PROFILE_DURATION:
        profile->duration_ns = (int64_t)field->value;
        break;
    case PROFILE_PERIOD_TYPE:
        profile->period_type = read_value_type(reader, field->content);
        break;
    case PROFILE_PERIOD:
        profile->period = (int64_t)field->value;
        break;
    case PROFILE_COMMENT:
        read_comments(reader, field->content);
        break;
    case PROFILE_DEFAULT_TYPE:
        profile->default_type = string_at(reader, field->value);
        break;
    default:
        break;
    }
}

static void read_line(struct reader *reader, struct bytes message)
{
    struct flat_message flat = read_flat(reader, message);
    uint32_t place, number = flat.at[LINE_NUMBER] <= INT32_MAX ? flat.at[LINE_NUMBER] : 0;
    if (!flat.at[LINE_FUNCTION] ||
        !id_find(reader, &reader->functions, flat.at[LINE_FUNCTION], &place))
        return;
    struct line line = {reader->functions.indexes.items[place], number};
    const struct function *function = &reader->profile->functions.items[line.function];
    count_expansion(reader, strlen(function->name) + strlen(function->file));
    ARRAY_PUSH(&reader->lines, line);
    if (reader->lines.count > READ_MAX_DEPTH)
        REJECT(reader, FAIL_TOO_DEEP(reader->error));
}

static void read_location(struct reader *reader, struct bytes message)
{
    struct flat_message flat = read_flat(reader, message);
    reader->lines.count = 0;
    for (struct field field; next_field(reader, &message, &field);)
        if (field.number == LOCATION_LINE)
            read_line(reader, field.content);

    struct location location = {flat.at[LOCATION_ADDRESS], NO_INDEX, reader->lines.count,
                                reader->lines.items};
    /* pprof takes an unknown mapping for none. */
    uint32_t place =
        key_table_find(&reader->mappings.ids, &flat.at[LOCATION_MAPPING], sizeof(uint64_t));
    if (place != NO_INDEX) {
        location.mapping = reader->mappings.indexes.items[place];
        location.address += reader->profile->mappings.items[location.mapping].start -
                            reader->mapping_starts.items[place];
    }
    id_define(reader, &reader->locations, flat.at[LOCATION_ID],
              profile_add_location(reader->profile, location));
}

static void read_label(struct reader *reader, struct bytes message)
{
    struct flat_message flat = read_flat(reader, message);
    struct label label = {
        .key = string_at(reader, flat.at[LABEL_KEY]),
        .text = string_at(reader, flat.at[LABEL_TEXT]),
        .unit = string_at(reader, flat.at[LABEL_UNIT]),
        .number = value_add((int64_t)flat.at[LABEL_NUMBER], 0),
    };
    ARRAY_PUSH(&reader->labels, label);
    if (reader->labels.count > READ_MAX_LABELS)
        REJECT(reader, FAIL(reader->error, "a sample has more than the limit of %d labels",
                            READ_MAX_LABELS));
}

static void resolve_stack(struct reader *reader)
{
    size_t frames = 0;
    reader->stack.count = 0;
    ARRAY_EACH (id, &reader->location_ids) {
        uint32_t place;
        if (!id_find(reader, &reader->locations, *id, &place))
            return;
        uint32_t location = reader->locations.indexes.items[place];
        ARRAY_PUSH(&reader->stack, location);
        frames += size_max(reader->profile->locations.items[location].line_count, 1);
    }
    if (frames > READ_MAX_DEPTH)
        REJECT(reader, FAIL_TOO_DEEP(reader->error));
    count_expansion(reader, (frames - reader->stack.count) * sizeof(struct line));
}

static void read_sample(struct reader *reader, struct bytes message)
{
    size_t type_count = reader->profile->types.count;
    reader->location_ids.count = reader->values.count = reader->labels.count = 0;
    for (struct field field; next_field(reader, &message, &field);) {
        if (field.number == SAMPLE_LOCATION)
            read_numbers(reader, field.content, &reader->location_ids, READ_MAX_DEPTH);
        else if (field.number == SAMPLE_VALUE)
            read_numbers(reader, field.content, &reader->values, type_count);
        else if (field.number == SAMPLE_LABEL)
            read_label(reader, field.content);
    }
    if (reader->values.count != type_count)
        REJECT_DAMAGED(reader, "a sample does not have one value for each of %zu types",
                       type_count);
    resolve_stack(reader);
    if (!reader->failed)
        profile_add_sample(reader->profile, (struct sample){
                                                .locations = reader->stack.items,
                                                .depth = reader->stack.count,
                                                .labels = reader->labels.items,
                                                .label_count = reader->labels.count,
                                                .values = (int64_t *)reader->values.items,
                                            });
}

static void read_each(struct reader *reader, struct bytes message, uint64_t number,
                      void (*read_entry)(struct reader *, struct bytes))
{
    for (struct field field; next_field(reader, &message, &field);)
        if (field.number == number)
            read_entry(reader, field.content);
}

size_t protobuf_ordinary_sample_bytes(struct sample_meter *meter, struct bytes start)
{
    struct bytes rest = bytes_after(start, meter->scanned_bytes);
    for (struct field field; meter->hashes.keys.count < READ_MAX_ENTRIES &&
                             take_field(&rest, &field) && field.number;) {
        size_t field_bytes = start.size - rest.size - meter->scanned_bytes;
        meter->scanned_bytes += field_bytes;
        if (field.number != PROFILE_SAMPLE || field_bytes > READ_ORDINARY_SAMPLE_BYTES)
            continue;
        size_t known = meter->hashes.keys.count;
        uint32_t hash = libdeflate_crc32(0, field.content.start, field.content.size);
        if (key_table_add(&meter->hashes, &hash, sizeof(hash)) == known)
            meter->ordinary_bytes += field_bytes;
    }
    return meter->ordinary_bytes;
}

bool protobuf_recognize(struct bytes input)
{
    unsigned number = *input.start >> WIRE_TYPE_BITS;
    unsigned wire_type = *input.start % (1 << WIRE_TYPE_BITS);
    if (number < PROFILE_SAMPLE_TYPE || number > PROFILE_DEFAULT_TYPE)
        return false;
    if (number <= PROFILE_STRING || number == PROFILE_PERIOD_TYPE)
        return wire_type == WIRE_BYTES;
    return wire_type == WIRE_VARINT || (number == PROFILE_COMMENT && wire_type == WIRE_BYTES);
}

bool protobuf_read(struct profile *profile, struct bytes input, struct error *error)
{
    struct reader reader = {
        .profile = profile,
        .error = error,
        .mappings.noun = "mapping",
        .functions.noun = "function",
        .locations.noun = "location",
    };
    read_strings(&reader, input);
    struct bytes rest = input;
    for (struct field field; next_field(&reader, &rest, &field);)
        read_header_field(&reader, &field);
    if (!profile->types.count)
        REJECT_DAMAGED(&reader, "it has no sample types");
    read_each(&reader, input, PROFILE_LOCATION, read_location);
    read_each(&reader, input, PROFILE_SAMPLE, read_sample);

    id_map_free(&reader.mappings);
    id_map_free(&reader.functions);
    id_map_free(&reader.locations);
    free(reader.strings.items);
    free(reader.mapping_starts.items);
    free(reader.location_ids.items);
    free(reader.values.items);
    free(reader.stack.items);
    free(reader.labels.items);
    free(reader.lines.items);
    return !reader.failed;
}
