#include "profile/gzip_stream.h"

#include "base/compiler.h"
#include "base/load_library.h"
#include "base/lookup.h"
#include "base/numbers.h"
#include "base/os/descriptor.h"
#include "base/os/files.h"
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
    MEMORY_LEVEL = 7,
    HASTY_BYTES = 1024 * 1024,
    /* Around stored data: the member's header with its comment, the block's, and the trailer. */
    BEFORE_BYTES = GZIP_COMMENT_BYTES + 16,
    AFTER_BYTES = 8,
};

/* A gzip file may consist of several members. A hasty one changes from stored to deflated. */
enum member { MEMBER_NONE, MEMBER_STORED, MEMBER_DEFLATED };

struct gzip_stream {
    z_stream deflater;
    const char *comment;
    int descriptor;
    struct file_identity identity;
    int error;
    enum member member;
    bool is_hasty;
    uint32_t member_crc, member_bytes;
    size_t input_bytes;
    unsigned char framed_input[BEFORE_BYTES + BUFFER_BYTES + AFTER_BYTES];
    unsigned char output[BUFFER_BYTES];
};

static struct {
    __typeof__(deflateInit2_) *init;
    __typeof__(deflate) *deflate;
    __typeof__(deflateEnd) *end;
} zlib;

const char *gzip_stream_load(void)
{
    static const struct library_function functions[] = {
        {"deflate", &zlib.deflate},
        {"deflateEnd", &zlib.end},
        {"deflateInit2_", &zlib.init},
    };
    /* zlib calls this one through the loader, as it starts. */
    void *checksum = lookup_first("adler32");
    if (checksum && exports_module_at(checksum) != exports_module_at(lookup_first("deflateEnd")))
        return "the program has another function named adler32";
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

static unsigned char *input_of(struct gzip_stream *stream)
{
    return stream->framed_input + BEFORE_BYTES;
}

/* Not zlib's crc32, since many programs export another function of that name. zlib's own gzip frame
 * would call that one too. Table N gives what a
 * byte adds when N more follow it, so a word takes one step. */
static uint32_t add_to_crc(uint32_t crc, const unsigned char *data, size_t bytes)
{
    const uint32_t polynomial = 0xedb88320;
    uint32_t tables[sizeof(uint64_t)][UCHAR_MAX + 1];
    for (uint32_t byte = 0; byte <= UCHAR_MAX; byte++) {
        tables[0][byte] = byte;
        for (int bit = 0; bit < CHAR_BIT; bit++)
            tables[0][byte] = tables[0][byte] >> 1 ^ (tables[0][byte] & 1 ? polynomial : 0);
    }
    for (size_t n = 1; n < COUNT_OF(tables); n++) {
        for (uint32_t byte = 0; byte <= UCHAR_MAX; byte++)
            tables[n][byte] =
                tables[n - 1][byte] >> CHAR_BIT ^ tables[0][(uint8_t)tables[n - 1][byte]];
    }
    crc = ~crc;
    for (uint64_t word; bytes >= sizeof word; bytes -= sizeof word, data += sizeof word) {
        memcpy(&word, data, sizeof word);
        word = le64toh(word) ^ crc;
        crc = 0;
#pragma GCC unroll 8
        for (size_t n = 0; n < sizeof word; n++)
            crc ^= tables[sizeof word - 1 - n][(uint8_t)(word >> n * CHAR_BIT)];
    }
    for (; bytes--; data++)
        crc = crc >> CHAR_BIT ^ tables[0][(uint8_t)crc ^ *data];
    return ~crc;
}

static unsigned char *prepend(unsigned char *start, const void *data, size_t bytes)
{
    return memcpy(start - bytes, data, bytes);
}

/* These three make the frame of RFC 1952. */
static unsigned char *prepend_header(struct gzip_stream *stream, unsigned char *start)
{
    enum { HAS_COMMENT = 16, UNIX = 3 };
    static const unsigned char header[] = {0x1f, 0x8b, Z_DEFLATED, HAS_COMMENT, 0,
                                           0,    0,    0,          0,           UNIX};
    stream->member_crc = stream->member_bytes = 0;
    start = prepend(start, "", 1);
    start = prepend(start, stream->comment, strnlen(stream->comment, GZIP_COMMENT_BYTES - 1));
    return prepend(start, header, sizeof header);
}

static void count_input(struct gzip_stream *stream)
{
    stream->member_crc = add_to_crc(stream->member_crc, input_of(stream), stream->input_bytes);
    stream->member_bytes += stream->input_bytes;
}

static unsigned char *append_trailer(const struct gzip_stream *stream, unsigned char *end)
{
    const uint32_t trailer[] = {htole32(stream->member_crc), htole32(stream->member_bytes)};
    return mempcpy(end, trailer, sizeof trailer);
}

/* A stored block of RFC 1951, inside that frame, in one write. */
static void store_input(struct gzip_stream *stream, bool ends_member)
{
    uint16_t bytes = (uint16_t)stream->input_bytes;
    struct __attribute__((packed)) {
        uint8_t is_last;
        uint16_t bytes, complement;
    } block = {ends_member, htole16(bytes), htole16((uint16_t)~bytes)};
    unsigned char *start = prepend(input_of(stream), &block, sizeof block);
    unsigned char *end = input_of(stream) + bytes;
    if (stream->member == MEMBER_NONE)
        start = prepend_header(stream, start);
    count_input(stream);
    if (ends_member)
        end = append_trailer(stream, end);
    write_output(stream, start, (size_t)(end - start));
    stream->member = ends_member ? MEMBER_NONE : MEMBER_STORED;
}

/* Without the memory for it, the data is stored. Negative window bits ask for no frame. */
static void try_to_begin_deflating(struct gzip_stream *stream)
{
    stream->deflater = (z_stream){.zalloc = allocate, .zfree = release};
    if (zlib.init(&stream->deflater, Z_BEST_SPEED, Z_DEFLATED, -WINDOW_BITS, MEMORY_LEVEL,
                  Z_DEFAULT_STRATEGY, ZLIB_VERSION, sizeof(z_stream)) != Z_OK)
        return;
    unsigned char *start = prepend_header(stream, input_of(stream));
    write_output(stream, start, (size_t)(input_of(stream) - start));
    stream->member = MEMBER_DEFLATED;
}

struct gzip_stream *gzip_stream_open(int descriptor, const char *comment, bool is_hasty)
{
    struct gzip_stream *stream = own_memory_map(sizeof *stream);
    if (!stream)
        return NULL;
    stream->descriptor = descriptor;
    stream->identity = descriptor_identity(descriptor);
    stream->comment = comment;
    stream->is_hasty = is_hasty;
    return stream;
}

static void deflate_input(struct gzip_stream *stream, int flush)
{
    z_stream *deflater = &stream->deflater;
    deflater->next_in = input_of(stream);
    deflater->avail_in = (unsigned)stream->input_bytes;
    deflater->avail_out = 0;
    count_input(stream);
    while (!stream->error && deflater->avail_out == 0) {
        deflater->next_out = stream->output;
        deflater->avail_out = BUFFER_BYTES;
        zlib.deflate(deflater, flush);
        write_output(stream, stream->output, BUFFER_BYTES - deflater->avail_out);
    }
    if (flush == Z_FINISH)
        write_output(stream, stream->output,
                     (size_t)(append_trailer(stream, stream->output) - stream->output));
}

static void flush_input(struct gzip_stream *stream, bool is_last)
{
    if (stream->member == MEMBER_NONE && zlib.init && !stream->is_hasty && !is_last)
        try_to_begin_deflating(stream);
    if (stream->member == MEMBER_DEFLATED) {
        deflate_input(stream, is_last ? Z_FINISH : Z_NO_FLUSH);
    } else {
        bool ends_haste = stream->is_hasty && zlib.init && stream->member_bytes >= HASTY_BYTES;
        store_input(stream, is_last || ends_haste);
        stream->is_hasty &= !ends_haste;
    }
    stream->input_bytes = 0;
    side_task_yield_if_due();
}

void gzip_stream_write(struct gzip_stream *stream, const void *data, size_t bytes)
{
    for (size_t done = 0; done < bytes;) {
        size_t part = size_min(bytes - done, BUFFER_BYTES - stream->input_bytes);
        memcpy(input_of(stream) + stream->input_bytes, (const char *)data + done, part);
        stream->input_bytes += part;
        done += part;
        if (stream->input_bytes == BUFFER_BYTES)
            flush_input(stream, false);
    }
}

int gzip_stream_close(struct gzip_stream *stream)
{
    flush_input(stream, true);
    if (stream->member == MEMBER_DEFLATED)
        zlib.end(&stream->deflater);
    int error = stream->error;
    own_memory_unmap(stream);
    return error;
}

int gzip_stream_pad_file(int descriptor, int64_t bytes)
{
    enum { MEMBER_BYTES = 20, MEMBERS_AT_ONCE = 200 };
    /* A header, a last block with no data, and zeros for the sum and the size. */
    static const char empty[MEMBER_BYTES] = "\x1f\x8b\x08\0\0\0\0\0\0\x03\x03";
    char members[MEMBERS_AT_ONCE][MEMBER_BYTES];
    for (size_t i = 0; i < MEMBERS_AT_ONCE; i++)
        memcpy(members[i], empty, MEMBER_BYTES);
    int64_t end = file_seek_end(descriptor);
    int error = end < 0 ? (int)end : 0;
    for (; !error && end < bytes; end += (int64_t)sizeof members) {
        size_t count = size_min(MEMBERS_AT_ONCE, (size_t)(bytes - end - 1) / MEMBER_BYTES + 1);
        error = descriptor_write(descriptor, members, count * MEMBER_BYTES);
    }
    return error;
}
