#include "profile/protobuf.h"

#include "profile/utf8.h"

#include <string.h>

enum { WIRE_VARINT = 0, WIRE_BYTES = 2, WIRE_TYPE_BITS = 3 };
enum { VARINT_BITS = 7, VARINT_MORE = 1 << VARINT_BITS, MAX_VARINT_BYTES = 10 };

static size_t encode_varint(char *out, uint64_t value)
{
    size_t length = 0;
    for (; value >= VARINT_MORE; value >>= VARINT_BITS)
        out[length++] = (char)(value | VARINT_MORE);
    out[length++] = (char)value;
    return length;
}

static void append(struct protobuf *message, const void *data, size_t bytes)
{
    if (!message->out_of_memory)
        message->out_of_memory = !own_array_append(&message->encoded, data, bytes);
}

void protobuf_varint(struct protobuf *message, uint64_t value)
{
    struct own_array *encoded = &message->encoded;
    char bytes[MAX_VARINT_BYTES];
    /* Most of a profile is varints, so they go straight in where there is room. */
    if (encoded->capacity - encoded->bytes >= MAX_VARINT_BYTES)
        encoded->bytes += encode_varint(encoded->data + encoded->bytes, value);
    else
        append(message, bytes, encode_varint(bytes, value));
}

void protobuf_copy(struct protobuf *message, const struct protobuf *fields)
{
    message->out_of_memory |= fields->out_of_memory;
    append(message, fields->encoded.data, fields->encoded.bytes);
}

void protobuf_text(struct protobuf *message, const char *text)
{
    while (*text) {
        size_t valid_bytes = utf8_valid_bytes(text);
        if (valid_bytes)
            append(message, text, valid_bytes);
        else
            append(message, UTF8_REPLACEMENT, strlen(UTF8_REPLACEMENT));
        text += valid_bytes ?: 1;
    }
}

void protobuf_number(struct protobuf *message, unsigned field, uint64_t value)
{
    if (!value)
        return;
    protobuf_varint(message, field << WIRE_TYPE_BITS | WIRE_VARINT);
    protobuf_varint(message, value);
}

size_t protobuf_open(struct protobuf *message, unsigned field)
{
    protobuf_varint(message, field << WIRE_TYPE_BITS | WIRE_BYTES);
    protobuf_varint(message, 0);
    return message->encoded.bytes;
}

/* One byte was kept for the length. If that is too little, the content moves up. */
void protobuf_close(struct protobuf *message, size_t opened)
{
    size_t content_bytes = message->encoded.bytes - opened;
    if (content_bytes < VARINT_MORE && !message->out_of_memory) {
        message->encoded.data[opened - 1] = (char)content_bytes;
        return;
    }
    char length[MAX_VARINT_BYTES];
    size_t extra_bytes = encode_varint(length, content_bytes) - 1;
    append(message, length, extra_bytes);
    if (message->out_of_memory)
        return;
    char *content = message->encoded.data + opened;
    memmove(content + extra_bytes, content, content_bytes);
    memcpy(content - 1, length, extra_bytes + 1);
}
