#include "profile/gzip_stream.h"

#include "base/compiler.h"
#include "base/load_library.h"
#include "base/numbers.h"
#include "base/os/descriptor.h"
#include "base/own_memory.h"
#include "base/side_task.h"

#include <errno.h>
#include <string.h>

#define ZLIB_CONST
#include <endian.h>
#include <limits.h>
#include <zlib.h>

enum {
    BUFFER_BYTES = 32 * 1024,
    WINDOW_BITS = 14,
    GZIP_WRAPPER = 16, /* added to the window bits */
    MEMORY_LEVEL = 7,
    HASTY_BYTES = 1024 * 1024,
};

struct gzip_stream {
    z_stream deflater;
    gz_header header;
    int descriptor;
    struct file_identity identity;
    int error;
    bool compresses, is_hasty;
    uint32_t stored_crc, stored_bytes;
    size_t input_bytes;
    unsigned char input[BUFFER_BYTES];
    unsigned char output[BUFFER_BYTES];
};

static struct {
    __typeof__(deflateInit2_) *init;
    __typeof__(deflateSetHeader) *set_header;
    __typeof__(deflate) *deflate;
    __typeof__(deflateEnd) *end;
} zlib;

const char *gzip_stream_load(void)
{
    static const struct library_function functions[] = {
        {"deflate", &zlib.deflate},
        {"deflateSetHeader", &zlib.set_header},
        {"deflateEnd", &zlib.end},
        {"deflateInit2_", &zlib.init},
    };
    return load_library("libz.so.1", functions, COUNT_OF(functions));
}

static void *allocate(void *unused, unsigned count, unsigned bytes)
{
    (void)unused;
    return own_memory_map((size_t)count * bytes);
}

static void release(void *unused, void *start)
{
    (void)unused;
    own_memory_unmap(start);
}

/* Another thread may have closed every descriptor and got this number for a file of its own. */
static void write_output(struct gzip_stream *stream, const void *data, size_t bytes)
{
    if (!stream->error)
        stream->error = descriptor_is(stream->descriptor, stream->identity)
                            ? -descriptor_write(stream->descriptor, data, bytes)
                            : EBADF;
}

/* Without zlib, as when a signal handler started the profiler, the data goes into the stored blocks
 * of RFC 1951, inside the frame of RFC 1952. */
static void store_header(struct gzip_stream *stream, const char *comment)
{
    enum { HAS_COMMENT = 16, UNIX = 3 };
    static const unsigned char header[] = {0x1f, 0x8b, Z_DEFLATED, HAS_COMMENT, 0,
                                           0,    0,    0,          0,           UNIX};
    write_output(stream, header, sizeof header);
    write_output(stream, comment, strlen(comment) + 1);
}

static uint32_t add_to_crc(uint32_t crc, const unsigned char *data, size_t bytes)
{
    const uint32_t polynomial = 0xedb88320;
    uint32_t table[UCHAR_MAX + 1];
    for (uint32_t byte = 0; byte <= UCHAR_MAX; byte++) {
        table[byte] = byte;
        for (int bit = 0; bit < CHAR_BIT; bit++)
            table[byte] = table[byte] >> 1 ^ (table[byte] & 1 ? polynomial : 0);
    }
    for (crc = ~crc; bytes--; data++)
        crc = crc >> CHAR_BIT ^ table[(unsigned char)crc ^ *data];
    return ~crc;
}

static void store_input(struct gzip_stream *stream, bool is_last)
{
    uint16_t bytes = (uint16_t)stream->input_bytes;
    struct __attribute__((packed)) {
        uint8_t is_last;
        uint16_t bytes, complement;
    } block = {is_last, htole16(bytes), htole16((uint16_t)~bytes)};
    write_output(stream, &block, sizeof block);
    write_output(stream, stream->input, bytes);
    stream->stored_crc = add_to_crc(stream->stored_crc, stream->input, bytes);
    stream->stored_bytes += bytes;
    const uint32_t trailer[] = {htole32(stream->stored_crc), htole32(stream->stored_bytes)};
    if (is_last)
        write_output(stream, trailer, sizeof trailer);
}

static bool begin_member(struct gzip_stream *stream)
{
    stream->deflater = (z_stream){.zalloc = allocate, .zfree = release};
    return zlib.init(&stream->deflater, stream->is_hasty ? Z_NO_COMPRESSION : Z_BEST_SPEED,
                     Z_DEFLATED, WINDOW_BITS + GZIP_WRAPPER, MEMORY_LEVEL, Z_DEFAULT_STRATEGY,
                     ZLIB_VERSION, sizeof(z_stream)) == Z_OK;
}

struct gzip_stream *gzip_stream_open(int descriptor, const char *comment, bool is_hasty)
{
    struct gzip_stream *stream = own_memory_map(sizeof *stream);
    if (!stream)
        return NULL;
    stream->descriptor = descriptor;
    stream->identity = descriptor_identity(descriptor);
    stream->compresses = zlib.init != NULL;
    if (!stream->compresses) {
        store_header(stream, comment);
        return stream;
    }
    stream->is_hasty = is_hasty;
    if (!begin_member(stream)) {
        own_memory_unmap(stream);
        return NULL;
    }
    stream->header.comment = (unsigned char *)comment;
    zlib.set_header(&stream->deflater, &stream->header);
    return stream;
}

static void deflate_input(struct gzip_stream *stream, int flush)
{
    z_stream *deflater = &stream->deflater;
    deflater->next_in = stream->input;
    deflater->avail_in = (unsigned)stream->input_bytes;
    deflater->avail_out = 0;
    while (!stream->error && deflater->avail_out == 0) {
        deflater->next_out = stream->output;
        deflater->avail_out = BUFFER_BYTES;
        zlib.deflate(deflater, flush);
        write_output(stream, stream->output, BUFFER_BYTES - deflater->avail_out);
    }
}

/* A gzip file may consist of several members, each with a level of its own. */
static void end_haste(struct gzip_stream *stream)
{
    deflate_input(stream, Z_FINISH);
    zlib.end(&stream->deflater);
    stream->input_bytes = 0;
    stream->is_hasty = false;
    if (!begin_member(stream))
        stream->error = ENOMEM;
}

static void flush_input(struct gzip_stream *stream, bool is_last)
{
    if (stream->is_hasty && stream->deflater.total_in >= HASTY_BYTES)
        end_haste(stream);
    if (stream->compresses)
        deflate_input(stream, is_last ? Z_FINISH : Z_NO_FLUSH);
    else
        store_input(stream, is_last);
    stream->input_bytes = 0;
    side_task_yield_if_due();
}

void gzip_stream_write(struct gzip_stream *stream, const void *data, size_t bytes)
{
    for (size_t done = 0; done < bytes;) {
        size_t part = size_min(bytes - done, BUFFER_BYTES - stream->input_bytes);
        memcpy(stream->input + stream->input_bytes, (const char *)data + done, part);
        stream->input_bytes += part;
        done += part;
        if (stream->input_bytes == BUFFER_BYTES)
            flush_input(stream, false);
    }
}

int gzip_stream_close(struct gzip_stream *stream)
{
    flush_input(stream, true);
    if (stream->compresses)
        zlib.end(&stream->deflater);
    int error = stream->error;
    own_memory_unmap(stream);
    return error;
}
