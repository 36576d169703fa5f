/* Reads DWARF's numbers from a range of readable memory. A read past the end gives zero, and leaves
 * the cursor spent. Safe anywhere. */
#pragma once

#include "base/compiler.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct dwarf_bytes {
    const uint8_t *next, *end;
};

enum { LEB_BITS = 7, LEB_MORE = 1 << LEB_BITS, LEB_MAX_BITS = 63 };

static inline bool dwarf_is_spent(const struct dwarf_bytes *bytes)
{
    return bytes->next == bytes->end;
}

/* The next `count` bytes, or as many as there are. */
static inline struct dwarf_bytes dwarf_take(struct dwarf_bytes *bytes, uint64_t count)
{
    const uint8_t *start = bytes->next;
    bytes->next = count < (uint64_t)(bytes->end - start) ? start + count : bytes->end;
    return (struct dwarf_bytes){start, bytes->next};
}

static inline uint8_t dwarf_byte(struct dwarf_bytes *bytes)
{
    return LIKELY(!dwarf_is_spent(bytes)) ? *bytes->next++ : 0;
}

/* Little-endian, of up to 8 bytes. */
ALWAYS_INLINE uint64_t dwarf_fixed(struct dwarf_bytes *bytes, size_t width)
{
    struct dwarf_bytes number = dwarf_take(bytes, width);
    uint64_t value = 0;
    if (LIKELY((size_t)(number.end - number.next) == width))
        memcpy(&value, number.next, width);
    return value;
}

ALWAYS_INLINE uint64_t dwarf_leb128(struct dwarf_bytes *bytes, bool is_signed)
{
    uint64_t value = 0;
    unsigned shift = 0;
    uint8_t byte;
    do {
        byte = dwarf_byte(bytes);
        value |= (uint64_t)(byte & ~LEB_MORE) << shift;
        shift += LEB_BITS;
    } while (UNLIKELY(byte & LEB_MORE) && shift < LEB_MAX_BITS);
    return is_signed && (byte & LEB_MORE / 2) ? value | UINT64_MAX << shift : value;
}

static inline uint64_t dwarf_unsigned(struct dwarf_bytes *bytes)
{
    return dwarf_leb128(bytes, false);
}

/* In two's complement, so that junk cannot make a product overflow. */
static inline uint64_t dwarf_signed(struct dwarf_bytes *bytes)
{
    return dwarf_leb128(bytes, true);
}
