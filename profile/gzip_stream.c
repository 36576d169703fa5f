#include "profile/gzip_stream.h"

#include "base/compiler.h"
#include "base/load_library.h"
#include "base/numbers.h"
#include "base/os/descriptor.h"
#include "base/own_memory.h"

#include <errno.h>
#include <string.h>

#define ZLIB_CONST
#include <zlib.h>

enum {
    BUFFER_BYTES = 32 * 1024,
    WINDOW_BITS = 14,
    GZIP_WRAPPER = 16, /* added to the window bits */
    MEMORY_LEVEL = 7,
};

struct gzip_stream {
    z_stream deflater;
    gz_header header;
    int descriptor;
    struct file_identity identity;
    int error;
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

struct gzip_stream *gzip_stream_open(int descriptor, const char *comment)
{
    struct gzip_stream *stream = zlib.init ? own_memory_map(sizeof *stream) : NULL;
    if (!stream)
        return NULL;
    stream->descriptor = descriptor;
    stream->identity = descriptor_identity(descriptor);
    stream->deflater.zalloc = allocate;
    stream->deflater.zfree = release;
    if (zlib.init(&stream->deflater, Z_BEST_SPEED, Z_DEFLATED, WINDOW_BITS + GZIP_WRAPPER,
                  MEMORY_LEVEL, Z_DEFAULT_STRATEGY, ZLIB_VERSION, sizeof(z_stream)) != Z_OK) {
        own_memory_unmap(stream);
        return NULL;
    }
    stream->header.comment = (unsigned char *)comment;
    zlib.set_header(&stream->deflater, &stream->header);
    return stream;
}

/* Another thread may have closed every descriptor and got this number for a file of its own. */
static int write_output(const struct gzip_stream *stream, size_t bytes)
{
    if (!descriptor_is(stream->descriptor, stream->identity))
        return EBADF;
    return -descriptor_write(stream->descriptor, stream->output, bytes);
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
        stream->error = write_output(stream, BUFFER_BYTES - deflater->avail_out);
    }
    stream->input_bytes = 0;
}

void gzip_stream_write(struct gzip_stream *stream, const void *data, size_t bytes)
{
    for (size_t done = 0; done < bytes;) {
        size_t part = size_min(bytes - done, BUFFER_BYTES - stream->input_bytes);
        memcpy(stream->input + stream->input_bytes, (const char *)data + done, part);
        stream->input_bytes += part;
        done += part;
        if (stream->input_bytes == BUFFER_BYTES)
            deflate_input(stream, Z_NO_FLUSH);
    }
}

int gzip_stream_close(struct gzip_stream *stream)
{
    deflate_input(stream, Z_FINISH);
    zlib.end(&stream->deflater);
    int error = stream->error;
    own_memory_unmap(stream);
    return error;
}
