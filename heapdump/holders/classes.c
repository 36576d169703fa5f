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

uint32_t holders_class_of(struct holders_classes *classes, uintptr_t word,
                          const struct memory_map *map, struct holders_stream *stream)
{
    if (word % sizeof word || word < LOWEST_MODULE_ADDRESS || word > POINTER_ADDRESS_MASK)
        return 0;
    __auto_type slot = &classes->cache[word / sizeof word % HOLDERS_CLASS_CACHE_SLOTS];
    if (slot->word == word)
        return slot->number;
    char name[MAX_NAME_BYTES];
    if (!read_name(map, word, name))
        return 0;
    HOLDERS_PUT(stream, HOLDERS_CLASS, word);
    holders_stream_text(stream, name);
    slot->word = word;
    return slot->number = ++classes->count;
}
