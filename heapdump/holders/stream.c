#include "heapdump/holders/stream.h"

#include "base/os/descriptor.h"
#include "profile/pprof_fields.h"

#include <string.h>

enum { MAX_VARINT_BYTES = 10 };

void holders_stream_flush(struct holders_stream *stream)
{
    if (!stream->error && stream->used)
        stream->error = descriptor_write(stream->descriptor, stream->buffer, stream->used);
    stream->used = 0;
}

void holders_stream_numbers(struct holders_stream *stream, const uint64_t *numbers, size_t count)
{
    if (sizeof stream->buffer - stream->used < count * MAX_VARINT_BYTES)
        holders_stream_flush(stream);
    uint8_t *next = stream->buffer + stream->used;
    for (size_t i = 0; i < count; i++) {
        uint64_t number = numbers[i];
        for (; number >= VARINT_MORE; number >>= VARINT_BITS)
            *next++ = (uint8_t)number | VARINT_MORE;
        *next++ = (uint8_t)number;
    }
    stream->used = next - stream->buffer;
}

void holders_stream_bytes(struct holders_stream *stream, const void *data, size_t bytes)
{
    if (sizeof stream->buffer - stream->used < bytes)
        holders_stream_flush(stream);
    memcpy(stream->buffer + stream->used, data, bytes);
    stream->used += bytes;
}

void holders_stream_text(struct holders_stream *stream, const char *text)
{
    size_t bytes = strnlen(text, sizeof stream->buffer);
    HOLDERS_PUT(stream, bytes);
    holders_stream_bytes(stream, text, bytes);
}
