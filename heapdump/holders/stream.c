#include "heapdump/holders/stream.h"

#include "base/os/descriptor.h"

#include <string.h>

void holders_stream_flush(struct holders_stream *stream)
{
    if (!stream->error && stream->used)
        stream->error = descriptor_write(stream->descriptor, stream->buffer, stream->used);
    stream->used = 0;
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
