/* Recognizes a C++ object by its vtable, which leads to its type_info and so to its name, as the
 * Itanium ABI lays them out. That works in a stripped program too. Only within safe_read_run. */
#pragma once

#include "heapdump/holders/stream.h"
#include "heapdump/scan/bit_set.h"
#include "heapdump/scan/memory_map.h"

enum {
    HOLDERS_CLASS_CACHE_SLOTS = 4096,
    HOLDERS_CLASS_FILTER_BITS = 1 << 16,
    HOLDERS_CLASS_FILTER_SHIFT = 20,
};

struct holders_classes {
    const struct memory_map *map;
    struct holders_stream *stream;
    uint32_t count;
    /* A bit for each megabyte, modulo the size: whether a file may be mapped there. */
    uint64_t filter[HOLDERS_CLASS_FILTER_BITS / BIT_SET_WORD_BITS];
    struct {
        uintptr_t word;
        uint32_t number;
    } cache[HOLDERS_CLASS_CACHE_SLOTS];
};

/* Takes zeroed memory. */
void holders_classes_start(struct holders_classes *classes, const struct memory_map *map,
                           struct holders_stream *stream);
uint32_t holders_classes_look_up(struct holders_classes *classes, uintptr_t word);

/* Takes a block's first word. Returns the number of its class, whose record it has written, or 0.
 */
static inline uint32_t holders_class_of(struct holders_classes *classes, uintptr_t word)
{
    size_t bit = (word >> HOLDERS_CLASS_FILTER_SHIFT) % HOLDERS_CLASS_FILTER_BITS;
    return bit_set_has(classes->filter, bit) ? holders_classes_look_up(classes, word) : 0;
}
