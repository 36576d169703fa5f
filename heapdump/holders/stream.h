/* Writes the records of base/holders_protocol.h. No malloc and no lock. */
#pragma once

#include "base/compiler.h"
#include "base/holders_protocol.h"
#include "base/numbers.h"

struct holders_stream {
    int descriptor;
    int error; /* the first -errno; nothing is written after it */
    size_t used;
    uint8_t buffer[32 * KIB];
};

void holders_stream_numbers(struct holders_stream *stream, const uint64_t *numbers, size_t count);
/* Both take no more than the buffer holds. */
void holders_stream_bytes(struct holders_stream *stream, const void *data, size_t bytes);
void holders_stream_text(struct holders_stream *stream, const char *text);
void holders_stream_flush(struct holders_stream *stream);

#define HOLDERS_PUT(stream, ...)                                    \
    holders_stream_numbers(stream, (const uint64_t[]){__VA_ARGS__}, \
                           COUNT_OF(((const uint64_t[]){__VA_ARGS__})))
