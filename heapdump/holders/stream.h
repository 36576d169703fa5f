/* Writes the records of base/holders_protocol.h. No malloc and no lock. */
#pragma once

#include "base/compiler.h"
#include "base/holders_protocol.h"
#include "base/numbers.h"
#include "profile/pprof_fields.h"

struct holders_stream {
    int descriptor;
    int error; /* the first -errno; nothing is written after it */
    size_t used;
    uint8_t buffer[32 * KIB];
};

/* Both take no more than the buffer holds. */
void holders_stream_bytes(struct holders_stream *stream, const void *data, size_t bytes);
void holders_stream_text(struct holders_stream *stream, const char *text);
void holders_stream_flush(struct holders_stream *stream);

/* Inline and unrolled: each field then has a branch of its own, which the CPU can predict. */
ALWAYS_INLINE void holders_stream_numbers(struct holders_stream *stream, const uint64_t *numbers,
                                          size_t count)
{
    enum { MAX_VARINT_BYTES = 10 };
    if (UNLIKELY(sizeof stream->buffer - stream->used < count * MAX_VARINT_BYTES))
        holders_stream_flush(stream);
    uint8_t *next = stream->buffer + stream->used;
#pragma GCC unroll 6
    for (size_t i = 0; i < count; i++) {
        uint64_t number = numbers[i];
        for (; number >= VARINT_MORE; number >>= VARINT_BITS)
            *next++ = (uint8_t)number | VARINT_MORE;
        *next++ = (uint8_t)number;
    }
    stream->used = next - stream->buffer;
}

#define HOLDERS_PUT(stream, ...)                                    \
    holders_stream_numbers(stream, (const uint64_t[]){__VA_ARGS__}, \
                           COUNT_OF(((const uint64_t[]){__VA_ARGS__})))
