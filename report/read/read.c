#include "report/read/read.h"

#include "base/compiler.h"
#include "report/read/formats.h"
#include "report/util/spooled.h"

#include <elf.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#define ZLIB_CONST
#include <zlib.h>

#define GZIP_MAGIC "\x1f\x8b"
#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define STEP_BYTES (64 * KIB)

typedef ARRAY(uint8_t) byte_array;

static const struct format {
    bool (*recognize)(struct bytes input);
    bool (*read)(struct profile *profile, struct bytes input, struct error *error);
} formats[] = {
    {legacy_cpu_recognize, legacy_cpu_read},
    {legacy_heap_recognize, legacy_heap_read},
    {symbolized_recognize, symbolized_read},
    {protobuf_recognize, protobuf_read},
};

static bool has_magic(struct bytes input, const char *magic)
{
    return input.size >= strlen(magic) && memcmp(input.start, magic, strlen(magic)) == 0;
}

static bool gunzip(struct bytes input, byte_array *output, struct error *error)
{
    z_stream stream = {.next_in = input.start, .avail_in = input.size};
    int status = inflateInit2(&stream, GZIP_WINDOW_BITS);
    struct sample_meter meter = {0};
    size_t most_bytes = READ_MAX_INFLATED_BYTES;
    while (status == Z_OK && output->count <= most_bytes) {
        ARRAY_RESERVE(output, STEP_BYTES);
        stream.next_out = output->items + output->count;
        stream.avail_out = STEP_BYTES;
        status = inflate(&stream, Z_NO_FLUSH);
        output->count += STEP_BYTES - stream.avail_out;
        if (status == Z_STREAM_END && stream.avail_in)
            status = inflateReset(&stream); /* A gzip file may have several members. */
        if (output->count > most_bytes)
            most_bytes =
                READ_MAX_INFLATED_BYTES + protobuf_ordinary_sample_bytes(
                                              &meter, (struct bytes){output->items, output->count});
    }
    inflateEnd(&stream);
    key_table_free(&meter.hashes);
    if (output->count > most_bytes)
        return FAIL(error, "inflates past the limit of %zu MiB", READ_MAX_INFLATED_BYTES / MIB);
    if (status == Z_BUF_ERROR)
        return FAIL(error, "the file is cut short: its gzip data ends early");
    return status == Z_STREAM_END || FAIL(error, "the gzip data is damaged");
}

static bool read_plain(struct profile *profile, struct bytes input, struct error *error)
{
    if (!input.size)
        return FAIL(error, "the file is empty");
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (formats[i].recognize(input))
            return formats[i].read(profile, input, error);
    if (has_magic(input, ELFMAG))
        return FAIL(error, "is a program, not a profile: pass one program, then its profiles");
    return FAIL(error, "not a profile: expected pprof's protobuf, or the formats of gperftools, "
                       "jemalloc or Go");
}

static bool fail_too_large(struct error *error)
{
    return FAIL(error, "is larger than the limit of %zu MiB", READ_MAX_FILE_BYTES / MIB);
}

static bool read_any(struct profile *profile, struct bytes input, struct error *error)
{
    if (input.size > READ_MAX_FILE_BYTES)
        return fail_too_large(error);
    if (!has_magic(input, GZIP_MAGIC))
        return read_plain(profile, input, error);
    byte_array plain = {0};
    bool ok = gunzip(input, &plain, error) &&
              read_plain(profile, (struct bytes){plain.items, plain.count}, error);
    free(plain.items);
    return ok;
}

struct profile *profile_read_bytes(const void *bytes, size_t size, struct error *error)
{
    struct profile *profile = profile_new();
    if (read_any(profile, (struct bytes){bytes, size}, error))
        return profile;
    profile_free(profile);
    return NULL;
}

static bool load_stream(FILE *file, byte_array *content, struct error *error)
{
    struct stat status;
    if (fstat(fileno(file), &status) == 0 && (size_t)status.st_size > READ_MAX_FILE_BYTES)
        return fail_too_large(error);
    while (!feof(file) && content->count <= READ_MAX_FILE_BYTES) {
        ARRAY_RESERVE(content, STEP_BYTES);
        content->count += fread(content->items + content->count, 1, STEP_BYTES, file);
        if (ferror(file))
            return FAIL(error, "%s", strerror(errno));
    }
    return true;
}

static struct profile *read_from_folder(const char *path, struct error *error)
{
    FILE *file = fopen(path, "rbe");
    if (!file) {
        error_format(error, "%s: %s", path, strerror(errno));
        return NULL;
    }
    byte_array content = {0};
    struct profile *profile = NULL;
    if (load_stream(file, &content, error))
        profile = profile_read_bytes(content.items, content.count, error);
    if (!profile)
        error_name_subject(error, path);
    free(content.items);
    fclose(file);
    return profile;
}

/* A spool also has a copy of a file whose overwriting was cut short. */
static struct profile *read_from_spool(const char *path, struct error *error)
{
    size_t size = 0;
    void *bytes = spooled_read(path, READ_MAX_FILE_BYTES, &size);
    struct profile *profile = bytes ? profile_read_bytes(bytes, size, error) : NULL;
    if (bytes && !profile)
        error_name_subject(error, path);
    free(bytes);
    return profile;
}

struct profile *profile_read_file(const char *path, struct error *error)
{
    return read_from_folder(path, error) ?: read_from_spool(path, error);
}
