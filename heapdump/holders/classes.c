#include "heapdump/holders/classes.h"

#include "heapdump/scan/walker.h"

#include <string.h>

enum { MAX_NAME_BYTES = 2048, LOWEST_MODULE_ADDRESS = 0x10000 };

struct vtable_prefix {
    uintptr_t offset_to_top, type_info;
};

struct type_info {
    uintptr_t vtable, name;
};

/* How many bytes from there on are a file's. Nothing else is ever read, so that no data of the
 * program's can pass for a name. */
static size_t bytes_in_file(const struct memory_map *map, uintptr_t address, bool may_be_writable)
{
    const struct mapping *mapping = memory_map_from(map, address);
    bool fits = mapping < memory_map_end(map) && mapping->start <= address &&
                mapping->kind == MAPPING_FILE && mapping->is_readable && !mapping->is_shared &&
                (may_be_writable || !mapping->is_writable);
    return fits ? mapping->end - address : 0;
}

static bool is_mangled_class(const char *name)
{
    static const char letters[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_$.";
    if (!name[0] || !strchr("123456789NSZ", name[0]))
        return false;
    while (*name && (strchr(letters, *name) || (unsigned char)*name > '\x7f'))
        name++;
    return !*name;
}

static bool read_name(const struct memory_map *map, uintptr_t word, char name[MAX_NAME_BYTES])
{
    const struct vtable_prefix *prefix = (const struct vtable_prefix *)word - 1;
    if (bytes_in_file(map, (uintptr_t)prefix, true) < sizeof *prefix || prefix->offset_to_top ||
        prefix->type_info % sizeof(uintptr_t) ||
        bytes_in_file(map, prefix->type_info, true) < sizeof(struct type_info))
        return false;
    const struct type_info *type = (const struct type_info *)prefix->type_info;
    size_t room = size_min(bytes_in_file(map, type->name, false), MAX_NAME_BYTES);
    const char *text = (const char *)type->name;
    if (!bytes_in_file(map, type->vtable, true) || !room || strnlen(text, room) == room)
        return false;
    text += *text == '*'; /* gcc's mark on a type that is local to its file */
    memcpy(name, text, strlen(text) + 1);
    return is_mangled_class(name);
}

void holders_classes_start(struct holders_classes *classes, const struct memory_map *map,
                           struct holders_stream *stream)
{
    classes->map = map;
    classes->stream = stream;
    for (const struct mapping *at = memory_map_begin(map); at < memory_map_end(map); at++) {
        size_t first = at->start >> HOLDERS_CLASS_FILTER_SHIFT;
        size_t last =
            size_min(at->end >> HOLDERS_CLASS_FILTER_SHIFT, first + HOLDERS_CLASS_FILTER_BITS);
        for (size_t bit = first; at->kind == MAPPING_FILE && !at->is_shared && bit <= last; bit++)
            bit_set_add(classes->filter, bit % HOLDERS_CLASS_FILTER_BITS);
    }
}

uint32_t holders_classes_look_up(struct holders_classes *classes, uintptr_t word)
{
    if (word % sizeof word || word < LOWEST_MODULE_ADDRESS || word > POINTER_ADDRESS_MASK)
        return 0;
    __auto_type slot = &classes->cache[word / sizeof word % HOLDERS_CLASS_CACHE_SLOTS];
    if (slot->word == word)
        return slot->number;
    char name[MAX_NAME_BYTES];
    bool is_class = read_name(classes->map, word, name);
    if (is_class) {
        HOLDERS_PUT(classes->stream, HOLDERS_CLASS, word);
        holders_stream_text(classes->stream, name);
    } else if (slot->number) {
        return 0; /* a class that lost its slot would be written again */
    }
    slot->word = word;
    return slot->number = is_class ? ++classes->count : 0;
}
