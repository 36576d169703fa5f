#include "report/model/encode.h"

#include "profile/pprof_fields.h"

#include <libdeflate.h>
#include <stdlib.h>
#include <string.h>

enum { COMPRESSION_LEVEL = 6 };

typedef ARRAY(uint8_t) message;

struct encoder {
    struct key_table strings;
    message profile, entry, part; /* A part nests in an entry, and that in the profile. */
};

static void put_varint(message *into, uint64_t value)
{
    for (; value >= VARINT_MORE; value >>= VARINT_BITS)
        ARRAY_PUSH(into, (uint8_t)(value | VARINT_MORE));
    ARRAY_PUSH(into, (uint8_t)value);
}

static void put_number(message *into, unsigned field, uint64_t value)
{
    put_varint(into, field << WIRE_TYPE_BITS | WIRE_VARINT);
    put_varint(into, value);
}

static void put_bytes(message *into, unsigned field, const void *bytes, size_t size)
{
    put_varint(into, field << WIRE_TYPE_BITS | WIRE_BYTES);
    put_varint(into, size);
    ARRAY_RESERVE(into, size);
    if (size)
        memcpy(into->items + into->count, bytes, size);
    into->count += size;
}

/* Empties the inner message for its next use. */
static void put_message(message *into, unsigned field, message *inner)
{
    put_bytes(into, field, inner->items, inner->count);
    inner->count = 0;
}

static void put_string(struct encoder *encoder, message *into, unsigned field, const char *text)
{
    if (*text)
        put_number(into, field, key_table_add(&encoder->strings, text, strlen(text)));
}

static void put_value_type(struct encoder *encoder, unsigned field, const struct value_type *type)
{
    put_string(encoder, &encoder->entry, TYPE_NAME, type->name);
    put_string(encoder, &encoder->entry, TYPE_UNIT, type->unit);
    put_message(&encoder->profile, field, &encoder->entry);
}

/* An entry's ID is its index plus one. */
static void put_sample(struct encoder *encoder, const struct sample *sample, size_t type_count)
{
    for (size_t i = 0; i < sample->depth; i++)
        put_varint(&encoder->part, sample->locations[i] + 1);
    put_message(&encoder->entry, SAMPLE_LOCATION, &encoder->part);
    for (size_t i = 0; i < type_count; i++)
        put_varint(&encoder->part, sample->values[i]);
    put_message(&encoder->entry, SAMPLE_VALUE, &encoder->part);
    for (size_t i = 0; i < sample->label_count; i++) {
        const struct label *label = &sample->labels[i];
        put_string(encoder, &encoder->part, LABEL_KEY, label->key);
        put_string(encoder, &encoder->part, LABEL_TEXT, label->text);
        put_number(&encoder->part, LABEL_NUMBER, label->number);
        put_string(encoder, &encoder->part, LABEL_UNIT, label->unit);
        put_message(&encoder->entry, SAMPLE_LABEL, &encoder->part);
    }
    put_message(&encoder->profile, PROFILE_SAMPLE, &encoder->entry);
}

static void put_mapping(struct encoder *encoder, const struct mapping *mapping, size_t index)
{
    message *entry = &encoder->entry;
    put_number(entry, MAPPING_ID, index + 1);
    put_number(entry, MAPPING_START, mapping->start);
    put_number(entry, MAPPING_LIMIT, mapping->limit);
    put_number(entry, MAPPING_OFFSET, mapping->file_offset);
    put_string(encoder, entry, MAPPING_PATH, mapping->path);
    put_string(encoder, entry, MAPPING_BUILD_ID, mapping->build_id);
    put_number(entry, MAPPING_HAS_FUNCTIONS, mapping->has_functions);
    put_number(entry, MAPPING_HAS_FILES, mapping->has_lines);
    put_number(entry, MAPPING_HAS_LINES, mapping->has_lines);
    put_number(entry, MAPPING_HAS_INLINES, mapping->has_lines);
    put_message(&encoder->profile, PROFILE_MAPPING, entry);
}

static void put_location(struct encoder *encoder, const struct location *location, size_t index)
{
    put_number(&encoder->entry, LOCATION_ID, index + 1);
    if (location->mapping != NO_INDEX)
        put_number(&encoder->entry, LOCATION_MAPPING, location->mapping + 1);
    put_number(&encoder->entry, LOCATION_ADDRESS, location->address);
    for (size_t i = 0; i < location->line_count; i++) {
        put_number(&encoder->part, LINE_FUNCTION, location->lines[i].function + 1);
        put_number(&encoder->part, LINE_NUMBER, location->lines[i].number);
        put_message(&encoder->entry, LOCATION_LINE, &encoder->part);
    }
    put_message(&encoder->profile, PROFILE_LOCATION, &encoder->entry);
}

static void put_function(struct encoder *encoder, const struct function *function, size_t index)
{
    put_number(&encoder->entry, FUNCTION_ID, index + 1);
    put_string(encoder, &encoder->entry, FUNCTION_NAME, function->name);
    put_string(encoder, &encoder->entry, FUNCTION_SYSTEM_NAME, function->system_name);
    put_string(encoder, &encoder->entry, FUNCTION_FILE, function->file);
    put_number(&encoder->entry, FUNCTION_START_LINE, function->start_line);
    put_message(&encoder->profile, PROFILE_FUNCTION, &encoder->entry);
}

static void put_profile(struct encoder *encoder, const struct profile *profile)
{
    message *into = &encoder->profile;
    key_table_intern(&encoder->strings, "");
    ARRAY_EACH (type, &profile->types)
        put_value_type(encoder, PROFILE_SAMPLE_TYPE, type);
    ARRAY_EACH (sample, &profile->samples)
        put_sample(encoder, sample, profile->types.count);
    for (size_t i = 0; i < profile->mappings.count; i++)
        put_mapping(encoder, &profile->mappings.items[i], i);
    for (size_t i = 0; i < profile->locations.count; i++)
        put_location(encoder, &profile->locations.items[i], i);
    for (size_t i = 0; i < profile->functions.count; i++)
        put_function(encoder, &profile->functions.items[i], i);
    put_string(encoder, into, PROFILE_DROP_FRAMES, profile->drop_frames);
    put_string(encoder, into, PROFILE_KEEP_FRAMES, profile->keep_frames);
    put_number(into, PROFILE_TIME, profile->time_ns);
    put_number(into, PROFILE_DURATION, profile->duration_ns);
    put_value_type(encoder, PROFILE_PERIOD_TYPE, &profile->period_type);
    put_number(into, PROFILE_PERIOD, profile->period);
    ARRAY_EACH (comment, &profile->comments)
        put_string(encoder, into, PROFILE_COMMENT, *comment);
    put_string(encoder, into, PROFILE_DEFAULT_TYPE, profile->default_type);
    ARRAY_EACH (string, &encoder->strings.keys)
        put_bytes(into, PROFILE_STRING, string->bytes, string->size);
}

static void *gzip(const message *plain, size_t *size, struct error *error)
{
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(COMPRESSION_LEVEL);
    if (!compressor) {
        error_format(error, "out of memory");
        return NULL;
    }
    size_t room = libdeflate_gzip_compress_bound(compressor, plain->count);
    void *packed = checked_calloc(room, 1);
    *size = libdeflate_gzip_compress(compressor, plain->items, plain->count, packed, room);
    libdeflate_free_compressor(compressor);
    return packed;
}

void *profile_encode(const struct profile *profile, size_t *size, struct error *error)
{
    struct encoder encoder = {0};
    put_profile(&encoder, profile);
    void *packed = gzip(&encoder.profile, size, error);
    key_table_free(&encoder.strings);
    free(encoder.profile.items);
    free(encoder.entry.items);
    free(encoder.part.items);
    return packed;
}
