/* Recognizes a C++ object by its vtable, which leads to its type_info and so to its name, as the
 * Itanium ABI lays them out. That works in a stripped program too. Only within safe_read_run. */
#pragma once

#include "heapdump/holders/stream.h"
#include "heapdump/scan/memory_map.h"

enum { HOLDERS_CLASS_CACHE_SLOTS = 4096 };

/* Starts as all zero. */
struct holders_classes {
    uint32_t count;
    struct {
        uintptr_t word;
        uint32_t number;
    } cache[HOLDERS_CLASS_CACHE_SLOTS];
};

/* Takes a block's first word. Returns the number of its class, whose record it has written, or 0.
 */
uint32_t holders_class_of(struct holders_classes *classes, uintptr_t word,
                          const struct memory_map *map, struct holders_stream *stream);
