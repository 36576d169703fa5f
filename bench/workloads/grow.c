/* Buffers grown by realloc: many short ones side by side, to the exact length or by half again,
 * and now and then a long one, as when a file of unknown size is read. */
#include "workload.h"

enum {
    ROUNDS = 6,
    APPENDS_PER_ROUND = 1200000,
    BUFFERS = 256,
    MAX_PIECE_BYTES = 128,
    MIN_FINAL_BYTES = 64,
    MAX_FINAL_BYTES = 32 * KIB,
    FILE_PIECE_BYTES = 64 * KIB,
    FILE_BYTES = 48 * MIB,
};

struct buffer {
    char *bytes;
    size_t length, capacity, final_length;
};

enum growth { EXACT, BY_HALF };

static void append(struct buffer *buffer, size_t piece_bytes, enum growth growth)
{
    size_t length = buffer->length + piece_bytes;
    if (!buffer->bytes || length > buffer->capacity) {
        buffer->capacity = growth == EXACT ? length : length + length / 2;
        buffer->bytes = allocated(realloc(buffer->bytes, buffer->capacity));
    }
    memset(buffer->bytes + buffer->length, (int)piece_bytes, piece_bytes);
    buffer->length = length;
}

static uint64_t discard(struct buffer *buffer)
{
    uint64_t checksum = buffer->length;
    if (buffer->length > 0)
        checksum += (unsigned char)buffer->bytes[buffer->length / 2];
    free(buffer->bytes);
    *buffer = (struct buffer){0};
    return checksum;
}

static uint64_t build_strings(uint64_t *random)
{
    struct buffer buffers[BUFFERS] = {0};
    uint64_t checksum = 0;
    for (size_t left = APPENDS_PER_ROUND; left > 0; left--) {
        size_t slot = random_below(random, BUFFERS);
        struct buffer *buffer = &buffers[slot];
        if (buffer->length >= buffer->final_length) {
            checksum += discard(buffer);
            buffer->final_length = random_size(random, MIN_FINAL_BYTES, MAX_FINAL_BYTES);
        }
        size_t piece_bytes = random_size(random, MIN_BLOCK_BYTES, MAX_PIECE_BYTES);
        append(buffer, piece_bytes, slot % 2 ? EXACT : BY_HALF);
    }
    for (size_t slot = 0; slot < BUFFERS; slot++)
        checksum += discard(&buffers[slot]);
    return checksum;
}

static uint64_t read_file(void)
{
    struct buffer file = {0};
    while (file.length < FILE_BYTES)
        append(&file, FILE_PIECE_BYTES, BY_HALF);
    return discard(&file);
}

int main(void)
{
    uint64_t random = 0, checksum = 0;
    for (size_t round = scaled(ROUNDS); round > 0; round--) {
        checksum += build_strings(&random);
        checksum += read_file();
    }
    return finish(checksum);
}
