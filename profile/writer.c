/* Protobuf allows fields in any order, so each string and message goes out as soon as it is known.
 * Only the locations wait for the end. */
#include "profile/writer.h"

#include "base/numbers.h"
#include "base/os/os.h"
#include "base/os/own_files.h"
#include "base/own_memory.h"
#include "base/side_stack.h"
#include "base/tool_protocol.h"
#include "profile/gzip_stream.h"
#include "profile/pprof_fields.h"
#include "profile/protobuf.h"
#include "profile/python_format.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define FORMAT_VERSION "1"

enum { RECENT_LABELS = 64, RECENT_LABEL_BYTES = 56, MAX_NUMBER_BYTES = 48 };

struct profile_writer {
    struct gzip_stream *output;
    char gzip_comment[STAMP_BYTES];
    struct protobuf message;
    struct protobuf string; /* separate, since strings turn up in the middle of messages */
    struct protobuf stack;
    uint64_t string_count;
    size_t sample_type_count;
    /* Labels repeat from sample to sample. One that is not found here is only stored again. */
    struct recent_label {
        char text[RECENT_LABEL_BYTES];
        uint64_t string;
    } recent_labels[RECENT_LABELS];
    uint16_t mapping_count, python_mapping;
    struct own_array has_python_function; /* a bool by its number: whether it has been written */
    uint16_t mapping_of_module[MODULE_LIMIT];
};

/* Noted at the start, before a program such as a server overwrites its arguments. */
static const char *_Atomic command_line;
static _Atomic int64_t started_ns;

static const struct profile_label *common_labels;
static size_t common_label_count;

void profile_writer_set_labels(const struct profile_label *labels, size_t count)
{
    common_labels = labels;
    common_label_count = count;
}

static const char *run_token, *job_token;

void profile_writer_set_origin(const char *run, const char *job)
{
    run_token = run;
    job_token = job;
}

static atomic_int crash_signal;

void profile_writer_note_crash(int signal_number)
{
    crash_signal = signal_number;
}

/* A thread's own, since profiles that are no files of a series may be written meanwhile. */
static __thread const char *next_stamp;

void profile_writer_set_stamp(const char *text)
{
    next_stamp = text;
}

static void note_process(void *unused)
{
    (void)unused;
    struct own_array text = {0};
    if (!own_files_command_line(&text))
        return;
    module_find_program();
    started_ns = os_clock_ns(CLOCK_REALTIME);
    command_line = text.data;
}

const char *profile_writer_start(void)
{
    if (command_line)
        return NULL;
    side_stack_try(note_process, NULL);
    return command_line ? NULL : "out of memory";
}

static void flush(struct profile_writer *writer, struct protobuf *fields)
{
    gzip_stream_write(writer->output, fields->encoded.data, fields->encoded.bytes);
    fields->encoded.bytes = 0;
}

static void finish_message(struct profile_writer *writer, size_t opened)
{
    protobuf_close(&writer->message, opened);
    flush(writer, &writer->message);
}

/* Returns the index of the parts, joined, in the string table. */
static uint64_t add_joined(struct profile_writer *writer, const char *const *parts)
{
    size_t opened = protobuf_open(&writer->string, PROFILE_STRING);
    for (; *parts; parts++)
        protobuf_text(&writer->string, *parts);
    protobuf_close(&writer->string, opened);
    flush(writer, &writer->string);
    return writer->string_count++;
}

static uint64_t add_string(struct profile_writer *writer, const char *text)
{
    return text && text[0] ? add_joined(writer, (const char *[]){text, NULL}) : 0;
}

static uint64_t add_label_string(struct profile_writer *writer, const char *text)
{
    enum { HASH_FACTOR = 31 };
    size_t length = text ? strlen(text) : 0, hash = 0;
    if (!length || length >= RECENT_LABEL_BYTES)
        return add_string(writer, text);
    for (size_t i = 0; i < length; i++)
        hash = hash * HASH_FACTOR + (unsigned char)text[i];
    struct recent_label *recent = &writer->recent_labels[hash % RECENT_LABELS];
    if (strcmp(recent->text, text) != 0) {
        memcpy(recent->text, text, length + 1);
        recent->string = add_string(writer, text);
    }
    return recent->string;
}

void profile_writer_comment(struct profile_writer *writer, const char *key, const char *value)
{
    uint64_t text = add_joined(writer, (const char *[]){"#hprof ", key, "=", value, NULL});
    protobuf_number(&writer->message, PROFILE_COMMENT, text);
}

void profile_writer_comment_number(struct profile_writer *writer, const char *key, int64_t value)
{
    char text[MAX_NUMBER_BYTES];
    snprintf(text, sizeof text, "%" PRId64, value);
    profile_writer_comment(writer, key, text);
}

static void write_value_type(struct profile_writer *writer, unsigned field,
                             const struct profile_value_type *type)
{
    size_t opened = protobuf_open(&writer->message, field);
    protobuf_number(&writer->message, TYPE_NAME, add_string(writer, type->type));
    protobuf_number(&writer->message, TYPE_UNIT, add_string(writer, type->unit));
    finish_message(writer, opened);
}

static void write_header(struct profile_writer *writer, const struct profile_header *header)
{
    struct protobuf *message = &writer->message;
    add_joined(writer, (const char *[]){NULL}); /* pprof wants the empty string first */
    for (size_t i = 0; i < header->sample_type_count; i++)
        write_value_type(writer, PROFILE_SAMPLE_TYPE, &header->sample_types[i]);
    write_value_type(writer, PROFILE_PERIOD_TYPE, &header->period_type);
    protobuf_number(message, PROFILE_PERIOD, (uint64_t)header->period);
    protobuf_number(message, PROFILE_DEFAULT_TYPE, add_string(writer, header->default_sample_type));
    int64_t duration_ns = os_clock_ns(CLOCK_REALTIME) - header->start_ns;
    protobuf_number(message, PROFILE_TIME, (uint64_t)header->start_ns);
    protobuf_number(message, PROFILE_DURATION, duration_ns > 0 ? (uint64_t)duration_ns : 0);
}

static void write_common_comments(struct profile_writer *writer, const char *reason)
{
    /* A fork changes the process ID, and an exec the time. */
    char process[MAX_NUMBER_BYTES];
    snprintf(process, sizeof process, "%d-%" PRId64, os_process_id(), (int64_t)started_ns);
    profile_writer_comment(writer, "format", FORMAT_VERSION);
    profile_writer_comment(writer, "command", command_line);
    profile_writer_comment_number(writer, "pid", os_process_id());
    profile_writer_comment(writer, "process", process);
    if (run_token)
        profile_writer_comment(writer, "run", run_token);
    if (job_token)
        profile_writer_comment(writer, "job", job_token);
    if (reason)
        profile_writer_comment(writer, "reason", reason);
    if (crash_signal)
        profile_writer_comment_number(writer, "crash", crash_signal);
}

struct profile_writer *profile_writer_open(int descriptor, const struct profile_header *header)
{
    const char *stamp = next_stamp;
    next_stamp = NULL;
    struct profile_writer *writer = own_memory_map(sizeof *writer);
    if (!writer)
        return NULL;
    snprintf(writer->gzip_comment, sizeof writer->gzip_comment, "%s", stamp ? stamp : "hprof");
    bool is_checkpoint = header->reason && !strcmp(header->reason, "checkpoint");
    writer->output = gzip_stream_open(descriptor, writer->gzip_comment, is_checkpoint);
    if (!writer->output) {
        own_memory_unmap(writer);
        return NULL;
    }
    writer->sample_type_count = header->sample_type_count;
    write_header(writer, header);
    write_common_comments(writer, header->reason);
    return writer;
}

static void write_label(struct profile_writer *writer, const struct profile_label *label)
{
    struct protobuf *message = &writer->message;
    size_t opened = protobuf_open(message, SAMPLE_LABEL);
    protobuf_number(message, LABEL_KEY, add_label_string(writer, label->key));
    if (label->text) {
        protobuf_number(message, LABEL_TEXT, add_label_string(writer, label->text));
    } else {
        protobuf_number(message, LABEL_NUMBER, (uint64_t)label->number);
        protobuf_number(message, LABEL_UNIT, add_label_string(writer, label->unit));
    }
    protobuf_close(message, opened);
}

static bool has_key(const struct profile_label *labels, size_t count, const char *key)
{
    for (size_t i = 0; i < count; i++) {
        if (strcmp(labels[i].key, key) == 0)
            return true;
    }
    return false;
}

void profile_writer_stack(struct profile_writer *writer, const location_id *stack, size_t depth)
{
    writer->stack.encoded.bytes = 0;
    size_t list = protobuf_open(&writer->stack, SAMPLE_LOCATION);
    for (size_t i = 0; i < depth; i++)
        protobuf_varint(&writer->stack, stack[i]);
    protobuf_close(&writer->stack, list);
}

void profile_writer_sample(struct profile_writer *writer, const int64_t *values,
                           const struct profile_label *labels, size_t label_count)
{
    struct protobuf *message = &writer->message;
    size_t sample = protobuf_open(message, PROFILE_SAMPLE);
    protobuf_copy(message, &writer->stack);

    size_t list = protobuf_open(message, SAMPLE_VALUE);
    for (size_t i = 0; i < writer->sample_type_count; i++)
        protobuf_varint(message, (uint64_t)values[i]);
    protobuf_close(message, list);

    for (size_t i = 0; i < label_count; i++)
        write_label(writer, &labels[i]);
    for (size_t i = 0; i < common_label_count; i++) {
        if (!has_key(labels, label_count, common_labels[i].key))
            write_label(writer, &common_labels[i]);
    }
    finish_message(writer, sample);
}

static void write_mapping(struct profile_writer *writer, module_id id,
                          const struct code_segment *segment)
{
    const struct module *module = module_get(id);
    char path[PATH_MAX + sizeof DELETED_MARK];
    snprintf(path, sizeof path, "%s%s", module->path, module_path_misleads(id) ? DELETED_MARK : "");
    struct protobuf *message = &writer->message;
    size_t opened = protobuf_open(message, PROFILE_MAPPING);
    protobuf_number(message, MAPPING_ID, ++writer->mapping_count);
    protobuf_number(message, MAPPING_START, segment->start);
    protobuf_number(message, MAPPING_LIMIT, segment->end);
    protobuf_number(message, MAPPING_OFFSET, segment->file_offset);
    protobuf_number(message, MAPPING_PATH, add_string(writer, path));
    protobuf_number(message, MAPPING_BUILD_ID, add_string(writer, module->build_id_text));
    protobuf_number(message, MAPPING_HAS_FUNCTIONS, true);
    finish_message(writer, opened);
}

/* Writes a module's mappings, one for each segment of code, when it is first asked for. */
static uint64_t find_mapping(struct profile_writer *writer, module_id id, uintptr_t address)
{
    if (id == MODULE_NONE)
        return 0;
    const struct module *module = module_get(id);
    if (!writer->mapping_of_module[id]) {
        writer->mapping_of_module[id] = writer->mapping_count + 1;
        for (size_t i = 0; i < module->code_count; i++)
            write_mapping(writer, id, &module->code[i]);
    }
    return writer->mapping_of_module[id] +
           (uint64_t)(module_segment_at(module, address) - module->code);
}

static void write_location(struct profile_writer *writer, location_id id,
                           const struct location *location)
{
    uint64_t mapping = find_mapping(writer, location->module, location->address);
    struct protobuf *message = &writer->message;
    size_t opened = protobuf_open(message, PROFILE_LOCATION);
    protobuf_number(message, LOCATION_ID, id);
    protobuf_number(message, LOCATION_MAPPING, mapping);
    protobuf_number(message, LOCATION_ADDRESS, location->address);
    if (location->function) {
        size_t line = protobuf_open(message, LOCATION_LINE);
        protobuf_number(message, LINE_FUNCTION, location->function);
        protobuf_close(message, line);
    }
    finish_message(writer, opened);
}

static void write_function(struct profile_writer *writer, function_id id, const char *name)
{
    uint64_t text = add_string(writer, name);
    size_t opened = protobuf_open(&writer->message, PROFILE_FUNCTION);
    protobuf_number(&writer->message, FUNCTION_ID, id);
    protobuf_number(&writer->message, FUNCTION_NAME, text);
    protobuf_number(&writer->message, FUNCTION_SYSTEM_NAME, text);
    finish_message(writer, opened);
}

static void write_python_mapping_once(struct profile_writer *writer)
{
    if (writer->python_mapping)
        return;
    writer->python_mapping = ++writer->mapping_count;
    struct protobuf *message = &writer->message;
    size_t opened = protobuf_open(message, PROFILE_MAPPING);
    protobuf_number(message, MAPPING_ID, writer->python_mapping);
    protobuf_number(message, MAPPING_PATH, add_string(writer, PYTHON_MAPPING_PATH));
    for (unsigned field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINES; field++)
        protobuf_number(message, field, true);
    finish_message(writer, opened);
}

/* It gets no system name, so that no reader takes it for C++ and demangles it. */
static void write_python_function_once(struct profile_writer *writer, uint64_t id,
                                       const struct python_source *source)
{
    struct protobuf *message = &writer->message;
    struct own_array *written = &writer->has_python_function;
    if (source->number >= written->bytes &&
        !own_array_extend(written, source->number + 1 - written->bytes)) {
        message->out_of_memory = true;
        return;
    }
    if (written->data[source->number])
        return;
    written->data[source->number] = true;
    size_t opened = protobuf_open(message, PROFILE_FUNCTION);
    protobuf_number(message, FUNCTION_ID, id);
    protobuf_number(message, FUNCTION_NAME, add_string(writer, source->name));
    protobuf_number(message, FUNCTION_FILE, add_string(writer, source->file));
    protobuf_number(message, FUNCTION_START_LINE, (uint64_t)source->first_line);
    finish_message(writer, opened);
}

static void write_python_location(struct profile_writer *writer, const struct locations *locations,
                                  location_id id)
{
    const struct location *location = locations_get(locations, id);
    uint64_t function = locations_function_count(locations) + 1 + location->python->number;
    write_python_mapping_once(writer);
    write_python_function_once(writer, function, location->python);
    struct protobuf *message = &writer->message;
    size_t opened = protobuf_open(message, PROFILE_LOCATION);
    protobuf_number(message, LOCATION_ID, id);
    protobuf_number(message, LOCATION_MAPPING, writer->python_mapping);
    size_t line = protobuf_open(message, LOCATION_LINE);
    protobuf_number(message, LINE_FUNCTION, function);
    protobuf_number(message, LINE_NUMBER, (uint64_t)location->line);
    protobuf_close(message, line);
    finish_message(writer, opened);
}

int profile_writer_close(struct profile_writer *writer, const struct locations *locations)
{
    find_mapping(writer, module_find_program(), 0);
    for (location_id id = 1; id <= locations_count(locations); id++) {
        if (locations_get(locations, id)->python)
            write_python_location(writer, locations, id);
        else
            write_location(writer, id, locations_get(locations, id));
    }
    for (function_id id = 1; id <= locations_function_count(locations); id++)
        write_function(writer, id, locations_function_name(locations, id));
    flush(writer, &writer->message);

    int error = gzip_stream_close(writer->output);
    if (locations->out_of_memory || writer->message.out_of_memory || writer->string.out_of_memory)
        error = ENOMEM;
    own_array_free(&writer->message.encoded);
    own_array_free(&writer->string.encoded);
    own_array_free(&writer->stack.encoded);
    own_array_free(&writer->has_python_function);
    own_memory_unmap(writer);
    return error;
}
