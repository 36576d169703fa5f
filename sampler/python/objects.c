#include "sampler/python/objects.h"

#include "base/numbers.h"

enum {
    WORD_BYTES = sizeof(uintptr_t),
    OBJECT_BYTES = PYTHON_OBJECT_TYPE + WORD_BYTES,
    TYPE_BYTES = PYTHON_TYPE_BASE + WORD_BYTES,
};

/* 0 unless there is an object. */
static uintptr_t type_at(struct python_reader *reader, uintptr_t address, uintptr_t end)
{
    if (address + OBJECT_BYTES > end || !python_can_read(reader, address, OBJECT_BYTES))
        return 0;
    uintptr_t type = python_word(address, PYTHON_OBJECT_TYPE);
    if (!python_can_read(reader, type, TYPE_BYTES))
        return 0;
    uintptr_t metatype = python_word(type, PYTHON_OBJECT_TYPE);
    if (!python_can_read(reader, metatype, TYPE_BYTES) ||
        !(python_word(metatype, PYTHON_TYPE_FLAGS) & PYTHON_FLAG_OF_METATYPES))
        return 0;
    /* The type of every metatype is `type`, which is its own. */
    uintptr_t top = python_word(metatype, PYTHON_OBJECT_TYPE);
    return python_can_read(reader, top, OBJECT_BYTES) && python_word(top, PYTHON_OBJECT_TYPE) == top
               ? type
               : 0;
}

/* From 3.14 a free list's link takes the place of the reference count, which stays within 32 bits
 * and has flags only in the top 16. */
static bool is_dead(uintptr_t object)
{
    enum { COUNT_BITS = 32 };
    uintptr_t word = python_word(object, 0);
    return !word || (uint16_t)(word >> COUNT_BITS);
}

static bool is_kind_of(struct python_reader *reader, uintptr_t type, uintptr_t name)
{
    uintptr_t base = python_word(type, PYTHON_TYPE_BASE);
    return python_word(type, PYTHON_TYPE_NAME) == name ||
           (python_can_read(reader, base, TYPE_BYTES) &&
            python_word(base, PYTHON_TYPE_NAME) == name);
}

/* A bare array has a type where an object would, if that item is a class. But the objects on free
 * lists are of built-in types, and follow a link that the collector has cleared. */
static bool is_on_free_list(uintptr_t object, uintptr_t type, uintptr_t start)
{
    return object - start >= PYTHON_GC_LINK_BYTES &&
           !python_word(object - PYTHON_GC_LINK_BYTES, 0) &&
           !(python_word(type, PYTHON_TYPE_FLAGS) & PYTHON_FLAG_OF_HEAP_TYPES);
}

/* The collector has flags in the low bits of its links. */
static bool is_collectors_link(struct python_reader *reader, uintptr_t address, uintptr_t end)
{
    uintptr_t link = align_down(address, WORD_BYTES);
    if (!type_at(reader, link + PYTHON_GC_LINK_BYTES, end) ||
        !python_can_read(reader, link, PYTHON_GC_LINK_BYTES))
        return false;
    uintptr_t next = align_down(python_word(link, 0), WORD_BYTES);
    return python_can_read(reader, next, PYTHON_GC_LINK_BYTES) &&
           align_down(python_word(next, WORD_BYTES), WORD_BYTES) == link;
}

bool python_heads_collectors_list(struct python_reader *reader, uintptr_t address)
{
    uintptr_t head = align_down(address, WORD_BYTES);
    if (!python_can_read(reader, head, PYTHON_GC_LINK_BYTES))
        return false;
    uintptr_t first = align_down(python_word(head, 0), WORD_BYTES);
    return is_collectors_link(reader, first, UINTPTR_MAX) &&
           align_down(python_word(first, WORD_BYTES), WORD_BYTES) == head;
}

enum python_target python_target_at(struct python_reader *reader, uintptr_t address,
                                    uintptr_t start, uintptr_t end)
{
    const struct python_interpreter *interpreter = reader->interpreter;
    uintptr_t type = type_at(reader, address, end);
    bool keeps_nothing;
    if (!type)
        keeps_nothing = is_collectors_link(reader, address, end);
    else if (is_dead(address))
        keeps_nothing = python_can_read(reader, start, address - start) &&
                        is_on_free_list(address, type, start);
    else if (is_kind_of(reader, type, interpreter->weak_type_name) ||
             python_word(type, PYTHON_TYPE_NAME) == interpreter->code_type_name)
        keeps_nothing = true;
    else
        return PYTHON_TARGET_OBJECT;
    return keeps_nothing ? PYTHON_TARGET_KEEPS_NOTHING : PYTHON_TARGET_UNKNOWN;
}

uintptr_t python_module_in(struct python_reader *reader, uintptr_t block, size_t bytes)
{
    enum { LEAST_MODULE_BYTES = 56, MOST_MODULE_BYTES = 160 };
    for (size_t offset = PYTHON_GC_LINK_BYTES;
         bytes <= MOST_MODULE_BYTES && offset <= PYTHON_MOST_HEADER_BYTES &&
         offset + LEAST_MODULE_BYTES <= bytes;
         offset += PYTHON_GC_LINK_BYTES) {
        uintptr_t object = block + offset, type = type_at(reader, object, block + bytes);
        if (type && !is_dead(object) &&
            is_kind_of(reader, type, reader->interpreter->module_type_name))
            return object;
    }
    return 0;
}
