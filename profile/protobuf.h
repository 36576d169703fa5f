/* Encodes protobuf fields into own memory. Safe in signal handlers. */
#pragma once

#include "base/own_array.h"

#include <stdint.h>

/* Starts as all zero. Once it is out of memory, it takes nothing more. */
struct protobuf {
    struct own_array encoded;
    bool out_of_memory;
};

/* Leaves out a zero, which is every field's default. */
void protobuf_number(struct protobuf *message, unsigned field, uint64_t value);

/* What is added between these two becomes one field: a message, a string or packed numbers. */
size_t protobuf_open(struct protobuf *message, unsigned field);
void protobuf_close(struct protobuf *message, size_t opened);

void protobuf_varint(struct protobuf *message, uint64_t value);
/* Fields that another message holds. */
void protobuf_copy(struct protobuf *message, const struct protobuf *fields);
/* Protobuf's strings are UTF-8, so any other byte is replaced. */
void protobuf_text(struct protobuf *message, const char *text);
